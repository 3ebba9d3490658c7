"""The process that builds one language: given the file `FOLDER/en.inputs`, it writes `FOLDER/site/en`."""

import logging
import sys
from pathlib import Path

from mkdocs.exceptions import MkDocsException
from msgspec import msgpack

from blocklab_server.site.build import build
from blocklab_server.site.errors import SiteError
from blocklab_server.site.inputs import Inputs

logging.basicConfig(format="%(levelname)s: %(message)s")
logging.getLogger("jieba").addFilter(lambda record: record.levelno >= logging.WARNING)  # it sets its own level
try:
    file = Path(sys.argv[1]).resolve()
    build(msgpack.decode(file.read_bytes(), type=Inputs), file.parent)
except (SiteError, MkDocsException, OSError) as error:
    sys.exit(str(error))
