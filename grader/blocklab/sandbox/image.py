"""The sandbox image: libraries in one image that rarely changes, and the engine in a thin one on top.

Each is tagged by a digest of what went into it, so an upgrade rebuilds just what it must. Neither holds a lab.
The libraries are copied from beside the command, so they are not downloaded or installed a second time.
"""

import hashlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from importlib.metadata import Distribution, distributions, version
from importlib.util import cache_from_source
from pathlib import Path
from typing import IO

from docker import DockerClient
from docker.errors import DockerException, ImageNotFound
from filelock import BaseFileLock, FileLock

from blocklab.libraries import closure
from blocklab.sandbox.base import ENVIRONMENT, SandboxError
from blocklab.sandbox.settings import SandboxSettings

PYTHON = "/opt/venv/bin/python"
_PACKAGE = Path(__file__).resolve().parents[1]
_DOCKERFILE = Path(__file__).with_name("Dockerfile")
_LIBRARIES = ["torch", "numpy", "greenlet", "msgspec", "psutil", "pyseccomp"]
_SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
# Commands, and the quarter of torch that is its C++ headers and its own test programs.
_LEFT_OUT = ("../", "torch/include/", "torch/test/", "torch/bin/test_", "torch/bin/protoc")
_ENGINE = [
    "__init__.py",
    "catalog.py",
    "course.py",
    "sources.py",
    "report.py",
    "text.py",
    "messages.toml",
    "lab/*.py",
    "engine/**/*.[ch]",
    "engine/**/*.py",
]


def requirements() -> list[str]:
    """The versions installed here, so that every launcher computes alike."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in _LIBRARIES]


def ensure_image(client: DockerClient, settings: SandboxSettings, tell: Callable[[str], None]) -> str:
    """The image's tag, after building it if the engine does not have it."""
    engine = {path.relative_to(_PACKAGE).as_posix(): path.read_bytes() for p in _ENGINE for path in _PACKAGE.glob(p)}
    try:
        libraries = ensure_libraries(client, settings, tell)
        # By its id, because an image that was named in the settings can be built again under the same name.
        image = "blocklab-sandbox:" + _digest(client.images.get(libraries).id, sorted(engine.items()))
        if not _has(client, image):
            with _lock(image):
                if not _has(client, image):
                    _build_engine(client, image, libraries, engine)
    except (DockerException, OSError) as error:
        raise SandboxError(f"the sandbox image could not be built: {error}") from error
    return image


def ensure_libraries(client: DockerClient, settings: SandboxSettings, tell: Callable[[str], None]) -> str:
    """The name of the image with the libraries: the one in the settings, or else one that is built if need be."""
    if settings.libraries_image:
        if not _has(client, settings.libraries_image):
            raise SandboxError(f"the Docker engine has no image {settings.libraries_image} (BLOCKLAB_LIBRARIES_IMAGE)")
        return settings.libraries_image
    tag = "blocklab-libraries:" + _digest(settings.base_image, list(map(version, _LIBRARIES)), _DOCKERFILE.read_bytes())
    if not _has(client, tag):
        with _lock(tag):
            if not _has(client, tag):
                _build_libraries(client, tag, settings, tell)
    return tag


def _lock(tag: str) -> BaseFileLock:
    return FileLock(Path(tempfile.gettempdir(), f"{tag.replace(':', '-')}.lock"), mode=0o666)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _has(client: DockerClient, image: str) -> bool:
    try:
        client.images.get(image)
    except ImageNotFound:
        return False
    return True


def _build_libraries(client: DockerClient, tag: str, settings: SandboxSettings, tell: Callable[[str], None]) -> None:
    if not _has(client, settings.base_image):
        tell(f"Pulling {settings.base_image} ...")
        try:
            client.images.pull(settings.base_image)
        except DockerException as error:
            raise SandboxError(f"the base image {settings.base_image} could not be pulled") from error
    tell("Building the sandbox image, once ...")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as context:
        libraries = list({found.name: found for _, found in closure(_LIBRARIES) if found}.values())
        if settings.wheels or not all(map(_runs_anywhere, libraries)):
            libraries = _install(folder, settings.wheels)
        with tarfile.open(fileobj=context, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
            archive.add(_DOCKERFILE, "Dockerfile")
            for library in libraries:
                for name in _files(library):
                    archive.add(str(library.locate_file(name)), f"{_SITE_PACKAGES}/{name}", filter=_for_everyone)
        _build(client, context, tag, BASE=settings.base_image)


def _runs_anywhere(library: Distribution) -> bool:
    """Whether it came from a self-contained wheel. A build by conda or apt links to other files of this machine."""
    portable = re.search(r"(?m)^Tag: .*-(any$|manylinux)", library.read_text("WHEEL") or "")
    return bool(portable) and (library.read_text("INSTALLER") or "").strip() in ("pip", "uv")


def _install(folder: str, wheels: Path | None) -> list[Distribution]:
    source = ["--no-index", "--find-links", str(wheels)] if wheels else []
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target", folder, *source]
    if (result := subprocess.run([*command, *requirements()], capture_output=True, text=True)).returncode:
        raise SandboxError(f"the image's libraries could not be fetched: {result.stderr.strip()[-500:]}")
    return list(distributions(path=[folder]))


def _files(library: Distribution) -> list[str]:
    """Those in site-packages, with their bytecode, which only some installers list."""
    listed = [str(file) for file in library.files or [] if not str(file).startswith(_LEFT_OUT)]
    compiled = [cache_from_source(name) for name in listed if name.endswith(".py")]
    return sorted(name for name in {*listed, *compiled} if Path(str(library.locate_file(name))).is_file())


def _for_everyone(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Whatever the umask was at the install, the sandbox's user can read the file and cannot write it."""
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def _build_engine(client: DockerClient, tag: str, libraries: str, engine: dict[str, bytes]) -> None:
    target = ENVIRONMENT["PYTHONPATH"]
    dockerfile = f"FROM {libraries}\nCOPY blocklab {target}/blocklab\nRUN {PYTHON} -m compileall -q {target}\n"
    with tarfile.open(fileobj=(context := io.BytesIO()), mode="w") as archive:
        _add(archive, "Dockerfile", dockerfile.encode())
        for name, data in engine.items():
            _add(archive, f"blocklab/{name}", data)
    _build(client, context, tag)


def _add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))


def _build(client: DockerClient, context: IO[bytes], tag: str, **arguments: str) -> None:
    context.seek(0)
    options = {"custom_context": True, "network_mode": "none", "forcerm": True, "rm": True, "timeout": 1800}
    said = ""
    for event in client.api.build(fileobj=context, tag=tag, buildargs=arguments, decode=True, **options):  # type: ignore[arg-type]
        said = (said + event.get("stream", ""))[-1000:]
        if "error" in event:
            raise SandboxError(f"the sandbox image could not be built: {event['error']}\n{said}")
