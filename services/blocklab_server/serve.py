"""`blocklab serve`: the whole service on one machine."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from blocklab.catalog import LabError
from blocklab_server import datafolder, hosting, processes
from blocklab_server.settings import Settings
from blocklab_server.site import SiteError, ensure_site, release
from blocklab_server.worker.launcher import launcher_for

SLOW_SECONDS = 2


def serve(settings: Settings, tell: hosting.Tell) -> None:
    is_first_start = not settings.data.exists()
    with hosting.until_stopped(settings), ExitStack() as running:
        running.enter_context(datafolder.sole_server(settings.data))
        listener = running.enter_context(hosting.listen(settings.host, settings.port))
        datafolder.record_address(settings.data, datafolder.local_url(settings.host, listener.getsockname()[1]))
        if not settings.redis_url:
            running.enter_context(processes.private_redis(settings))
        processes.wait_for_redis(settings)
        if is_first_start:  # or the worker may look for jobs before there are tables, and complain
            from blocklab_server import database

            database.migrate(settings)
        with _building_site_meanwhile(settings):
            launcher = launcher_for(settings, tell)
        running.enter_context(processes.worker(settings.model_copy(update={"sandbox": launcher.name})))
        hosting.run_web(settings, listener, tell, launcher)


@contextmanager
def _building_site_meanwhile(settings: Settings) -> Iterator[None]:
    """Choosing a sandbox is slow only when its image has to be built, and the site is then likely to be missing too."""

    def build() -> None:
        with suppress(LabError, SiteError):  # the server asks for the site itself, and reports what is wrong
            release(ensure_site(settings.course, lambda _: None))

    timer = threading.Timer(SLOW_SECONDS, build)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
