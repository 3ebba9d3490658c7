"""Following the edits to a course while it is served. An edit that is faulty leaves the last good version in place.

A thread sleeps until the system reports a change. It replaces whole values, so requests need no lock.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import watchfiles

from blocklab.authoring.rules import require_sound
from blocklab.authoring.verify import refusal
from blocklab.catalog import Lab, LabError, in_order, load_lab
from blocklab.course import MANIFEST, Course, read_course
from blocklab.grading import Grader
from blocklab.report import new_seed
from blocklab.sandbox import Launcher
from blocklab.text import Text
from blocklab_server.domain import labs
from blocklab_server.messages import say
from blocklab_server.service import Service
from blocklab_server.site import SiteError, ensure_site, release

log = logging.getLogger(__name__)

QUIET_MS = 200  # an editor's save, or a checkout, is many writes
GLANCE_MS = 2000
RETRY_SECONDS = 5


class Follower:
    """`show` is handed each new site. With a `launcher`, a change to a lab's grading is first tried in a sandbox."""

    def __init__(
        self,
        service: Service,
        site: Path,
        show: Callable[[Path], None],
        tell: Callable[[Text], None],
        launcher: Launcher | None,
    ) -> None:
        self._service, self._site, self._show, self._tell, self._launcher = service, site, show, tell, launcher
        self._layers = read_course(service.settings.course).layers
        self._refusals: dict[tuple[str, float], str | None] = {}  # so that a lab is tried once each time it is saved
        self._seen: set[Path] = set()
        self._stop = threading.Event()
        self._require_nothing_lost()

    @contextmanager
    def following(self) -> Iterator[None]:
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        thread = threading.Thread(target=self._follow, name="edits", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(timeout=1)  # a build that is under way ends with this process

    def refresh(self) -> None:
        """Serve all that is good in the course's folder now."""
        faults: list[str] = []
        try:
            self._require_nothing_lost()
            course = read_course(self._service.settings.course)
            self._layers = course.layers
            self._refresh_labs(course, faults)
            site = ensure_site(self._service.settings.course, log.debug, self._service.labs.values())
            self._show(site)
            if site != self._site:
                self._tell(say("site_edited"))
            release(self._site)
            self._site, self._service.chapters = site, course.chapters()
        except (LabError, SiteError) as error:
            faults.append(str(error))
        for fault in faults:
            if fault not in self._service.course_faults:
                log.warning("An edit was refused, and the last good version stays: %s", fault)
        self._service.course_faults = faults

    def _require_nothing_lost(self) -> None:
        """A lost mount, or a copy that is half done, does not mean that the labs are to be removed."""
        there = {path for name in ("labs", MANIFEST) if (path := self._service.settings.course / name).exists()}
        if lost := self._seen - there:
            raise LabError(f"{min(lost)}: it is gone. Put it back, or restart the server to do without it.")
        self._seen = there

    def _refresh_labs(self, course: Course, faults: list[str]) -> None:
        before, found = self._service.labs, []
        with Grader(self._launcher) if self._launcher else nullcontext() as grader:  # started only if it is needed
            for id, folder in course.lab_folders().items():
                try:
                    if (lab := load_lab(folder)) != before.get(id):
                        require_sound(lab)
                    if grader and not (id in before and lab.version == before[id].version):
                        self._require_solved(lab, grader)
                    found.append(lab)
                except LabError as error:
                    faults.append(str(error))
                    found += [before[id]] if id in before else []
        if (after := in_order(found)) != before:
            labs.publish(self._service, after)
            changed = sorted(id for id in before | after if before.get(id) != after.get(id))
            self._tell(say("labs_edited", labs=", ".join(changed)))

    def _require_solved(self, lab: Lab, grader: Grader) -> None:
        saved = (lab.version, max((lab.folder / name).stat().st_mtime for name in lab.files))
        if saved not in self._refusals:
            grader.start()  # a sandbox that does not start is no fault of the lab's
            self._refusals[saved] = refusal(lab, grader, new_seed())
        if reason := self._refusals[saved]:
            raise LabError(f"{lab.folder}: the solution must get full marks, but {reason}")

    def _follow(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch()
            except Exception:  # the database or the sandbox may be away
                log.exception("The course's edits could not be followed, and will be tried again")
                self._stop.wait(RETRY_SECONDS)

    def _watch(self) -> None:
        """Until the folders to watch are others. Not the course's own, where the data folder may lie."""
        outline = self._outline()
        folders = [path for path in outline if path.name != MANIFEST]
        options = {"step": QUIET_MS, "rust_timeout": GLANCE_MS, "yield_on_timeout": True, "raise_interrupt": False}
        first = True  # there may have been edits before the watch began
        for changes in watchfiles.watch(*folders, stop_event=self._stop, **options):  # type: ignore[arg-type]
            if changes or first:
                self.refresh()
            first = False
            # A folder that is deleted takes its watch with it, and a new one may be given the same inode.
            if self._outline() != outline or any(Path(path) in outline for _, path in changes):
                return

    def _outline(self) -> dict[Path, tuple[int, int]]:
        """What changes when the manifest is edited, or when `labs/` or `docs/` is made, or replaced whole."""
        outline = {}
        for path in (layer / name for layer in self._layers for name in ("labs", "docs", MANIFEST)):
            with suppress(OSError):
                status = path.stat()
                outline[path] = (status.st_ino, status.st_mtime_ns if path.name == MANIFEST else 0)
        return outline
