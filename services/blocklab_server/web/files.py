"""Static files. Each is compressed once: for every request, it would hold the event loop up for milliseconds."""

import gzip
import os
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.staticfiles import PathLike, StaticFiles
from starlette.types import Scope

TEXT = (".html", ".css", ".js", ".json", ".svg", ".ipynb")
MAX_BYTES = 8 * 1024 * 1024  # a larger file is sent as it is, in pieces


class Files(StaticFiles):
    def file_response(
        self, full_path: PathLike, stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        plain, asked = super().file_response(full_path, stat_result, scope, status_code), Headers(scope=scope)
        if not str(full_path).endswith(TEXT) or stat_result.st_size > MAX_BYTES:
            return plain
        plain.headers["Vary"] = "Accept-Encoding"
        if plain.status_code != HTTPStatus.OK or "gzip" not in asked.get("accept-encoding", "") or "range" in asked:
            return plain
        del plain.headers["Content-Length"]
        plain.headers["Content-Encoding"] = "gzip"
        return Response(_compressed(str(full_path), plain.headers["ETag"]), headers=plain.headers)


@lru_cache(256)
def _compressed(path: str, _version: str) -> bytes:
    return gzip.compress(Path(path).read_bytes(), compresslevel=6)
