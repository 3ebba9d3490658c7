"""A slot's sandbox, through outages: it is started again until it comes up, and remembers how long that has taken."""

import logging
import threading
import time
from contextlib import suppress

from blocklab.catalog import Queue
from blocklab.grading import Grader
from blocklab.sandbox import SandboxError
from blocklab_server.settings import Settings
from blocklab_server.worker.launcher import launcher_for

log = logging.getLogger(__name__)

RETRY_SECONDS = 2
ORPHAN_SECONDS = 70  # the Docker launcher spares a container that is younger than a minute


class KeptSandbox:
    def __init__(self, settings: Settings, queue: Queue) -> None:
        self._settings = settings
        self._queue = queue
        self._grader: Grader | None = None
        self._failing_since: float | None = None
        self._next_try = 0.0
        self._clearing: threading.Timer | None = None
        self.warm = False  # it stays so while a used sandbox is being replaced
        self.failure = ""

    def ready(self) -> Grader | None:
        """A grader that can begin at once, or None during an outage."""
        if time.monotonic() < self._next_try:
            return None
        try:
            if self._grader is None:
                # Choosing again builds an image that has gone missing, and clears away dead containers.
                self._grader = Grader(launcher_for(self._settings, log.debug, self._queue))
                self._clear_orphans_later(self._grader)
            self._grader.start()
        except Exception as error:  # a full disk, say, is an OSError
            if str(error).partition(":")[0] != self.failure.partition(":")[0]:  # the details may differ each time
                log.error("The sandbox could not be started: %s", error)
            self.close()
            self._grader, self.failure = None, str(error)
            self._failing_since = self._failing_since or time.monotonic()
            self._next_try = time.monotonic() + min(RETRY_SECONDS, self._settings.outage_seconds / 4)
            return None
        self.warm, self.failure, self._failing_since = True, "", None
        return self._grader

    def is_hopeless(self) -> bool:
        since = self._failing_since
        return since is not None and time.monotonic() - since > self._settings.outage_seconds

    def kill(self) -> None:
        """Cut the running job short. Unlike the rest, this is safe from another thread."""
        if sandbox := self._grader and self._grader.sandbox:
            sandbox.kill()

    def close(self) -> None:
        self.warm = False
        if self._grader:
            with suppress(OSError):
                self._grader.close()

    def retire(self) -> None:
        """Close it for want of work. The next start is a first try, whatever became of the last."""
        self.close()
        self._failing_since = None

    def _clear_orphans_later(self, grader: Grader) -> None:
        """For a container that was created, and never started, just before the crash that this start follows."""

        def clear() -> None:
            with suppress(SandboxError):
                launcher_for(self._settings, log.debug, self._queue)

        if self._clearing:
            self._clearing.cancel()
        if grader.launcher.name == "docker":
            self._clearing = threading.Timer(ORPHAN_SECONDS, clear)
            self._clearing.daemon = True
            self._clearing.start()
