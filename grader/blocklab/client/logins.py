"""The tokens that a learner has logged in with, each filed under the one server that it may be sent to."""

import ipaddress
import os
import re
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from platformdirs import user_config_path

from blocklab.client import Trouble, say

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Logins(msgspec.Struct):
    current: str | None = None  # the server that commands go to unless they name another
    tokens: dict[str, str] = {}  # by server


def origin(address: str) -> str:
    """The server in an address as people paste it: with a page's path after it, or with no scheme before it."""
    address = address.strip()
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        scheme = parts.scheme or ("http" if is_loopback(host) else "https")
        if scheme not in _DEFAULT_PORTS or "@" in parts.netloc or not re.fullmatch(r"[\w.:-]+", host):
            raise ValueError(address)
    except ValueError as error:
        raise Trouble(say("bad-address", address=address[:200])) from error
    host = f"[{host}]" if ":" in host else host
    return f"{scheme}://{host}" if port in (None, _DEFAULT_PORTS[scheme]) else f"{scheme}://{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load() -> Logins:
    try:
        return msgspec.json.decode(_path().read_bytes(), type=Logins)
    except (OSError, msgspec.DecodeError):  # logging in again mends either
        return Logins()


def remember(server: str, token: str) -> None:
    _save(Logins(server, load().tokens | {server: token}))


def forget(server: str) -> None:
    logins = load()
    logins.tokens.pop(server, None)
    _save(Logins(None if logins.current == server else logins.current, logins.tokens))


def _path() -> Path:
    return Path(os.environ.get("BLOCKLAB_LOGINS") or user_config_path("blocklab", appauthor=False) / "logins.json")


def _save(logins: Logins) -> None:
    path = _path()
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # A temporary file has mode 600 from its first moment, whatever the mode of the one that it replaces.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(msgspec.json.encode(logins))
        Path(file.name).replace(path)
    except OSError as error:
        raise Trouble(say("cannot-write", file=path, cause=error.strerror)) from error
