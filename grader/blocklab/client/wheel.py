"""The learner's package, as a wheel that a server makes from its own installation.

Blocklab is not on PyPI, and a notebook in the cloud has no checkout to install it from.
"""

import base64
import hashlib
from importlib.metadata import distribution
from pathlib import Path

from blocklab.catalog import BUNDLED
from blocklab.kit import zipped

_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = distribution("blocklab")
_NAME = f"blocklab-{_INSTALLED.version}"
FILENAME = f"{_NAME}-py3-none-any.whl"


def build(with_solutions: bool) -> bytes:
    """Checks compare with a lab's solution, so a package without the solutions has no labs at all."""
    files = {name: data for name, data in _files(_PACKAGE, "blocklab").items() if "/course/" not in name}
    if with_solutions:
        files |= _files(BUNDLED / "labs", "blocklab/course/labs")
    about = [
        "Metadata-Version: 2.1",
        "Name: blocklab",
        *(f"{field}: {_INSTALLED.metadata[field]}" for field in ("Version", "Summary", "Requires-Python")),
        *(f"Requires-Dist: {needed}" for needed in _INSTALLED.requires or [] if "extra ==" not in needed),
    ]
    info = f"{_NAME}.dist-info"
    files |= {
        f"{info}/METADATA": "".join(f"{line}\n" for line in about).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: blocklab\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": b"[console_scripts]\nblocklab = blocklab.cli:main\n",
    }
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    return zipped(files | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n".encode()})


def _files(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
