"""Every setting of the service. Each is read from the variable `BLOCKLAB_<NAME>`, or a secret file so named."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import psutil
from pydantic import AfterValidator, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from blocklab.catalog import BUNDLED

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
# The kernel holds a socket's path in 108 bytes, or 104 on macOS.
MAX_SOCKET_PATH = 100
SECRETS = Path("/run/secrets")


def _sandboxes_that_fit() -> int:
    """One for each core and each 2 GB, and at most four: a single API feeds no more."""
    return max(1, min(len(os.sched_getaffinity(0)), psutil.virtual_memory().total >> 31, 4))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BLOCKLAB_",
        env_ignore_empty=True,
        frozen=True,
        secrets_dir=SECRETS if os.access(SECRETS, os.R_OK | os.X_OK) else None,
    )

    data: Folder = Path("blocklab-data")
    course: Folder = BUNDLED
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    public_url: str | None = Field(default=None, pattern=r"^https?://[^/?#\s]+/?$")
    database_url: str | None = None
    redis_url: str | None = Field(default=None, pattern=r"^(rediss?|unix)://")
    trusted_proxies: str = "127.0.0.1,::1"  # addresses or networks, with commas between, or *
    publish_solutions: bool = False  # of the bundled labs, in the learner's package, which can then check them
    metrics_token: str | None = None
    log_format: Literal["text", "json"] = "text"

    sandbox: Literal["auto", "docker", "bubblewrap"] = "auto"
    worker_processes: int = Field(default_factory=_sandboxes_that_fit, ge=1)
    ready_file: Path | None = None  # touched every second while a worker's sandbox is warm
    lease_seconds: float = Field(default=10, ge=2)
    grading_attempts: int = Field(default=3, ge=1)
    grading_interruptions: int = Field(default=8, ge=1)
    outage_seconds: float = Field(default=600, gt=0)
    slow_job_seconds: float = Field(default=3, gt=0)
    side_idle_seconds: float = Field(default=120, ge=0)

    submissions_per_minute: int = Field(default=30, ge=1)
    session_days: float = Field(default=30, gt=0)
    token_days: float = Field(default=365, gt=0)
    link_days: float = Field(default=7, gt=0)

    @property
    def redis_socket(self) -> Path:
        """Where the private Redis listens. It follows from the data folder, so a second worker finds it too."""
        path = self.data / "redis.sock"
        if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
            return path
        digest = hashlib.sha256(os.fsencode(self.data)).hexdigest()[:16]
        return Path("/tmp", f"blocklab-{os.getuid()}-{digest}", path.name)

    @property
    def redis_address(self) -> str:
        return self.redis_url or f"unix://{quote(str(self.redis_socket))}"

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these same settings."""
        return {f"BLOCKLAB_{name.upper()}": str(value) for name, value in self if value is not None}
