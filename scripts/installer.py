"""Running uv, which installs in seconds what takes pip minutes, from wherever pip has been told to look."""

import ast
import os
import subprocess
import sys
from pathlib import Path

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
LOCK = DEPLOY / "lock.txt"


def uv_environment(python: Path | str = sys.executable) -> dict[str, str]:
    """This process's variables, and pip's settings as uv's. Without them it would miss a mirror, or a CPU torch."""
    listed = subprocess.check_output([python, "-m", "pip", "config", "list"], text=True)
    settings = dict(line.split("=", 1) for line in listed.splitlines())

    def pip(name: str) -> list[str]:
        values = (settings.get(f"{section}.{name}") for section in (":env:", "install", "global"))
        return ast.literal_eval(next(filter(None, values), "''")).split()

    translated = {
        "UV_DEFAULT_INDEX": " ".join(pip("index-url")),
        "UV_INDEX": " ".join(pip("extra-index-url")),
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # as pip does: the best release in any index
        "UV_FIND_LINKS": ",".join(pip("find-links")),
        "UV_INSECURE_HOST": " ".join(pip("trusted-host")),
        "UV_OFFLINE": "1" if set(pip("no-index")) - {"0", "false", "no", "off"} else "",
        "SSL_CERT_FILE": " ".join(pip("cert")),
    }
    return {name: value for name, value in translated.items() if value} | dict(os.environ)
