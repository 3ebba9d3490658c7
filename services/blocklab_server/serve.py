"""`blocklab serve`: the whole service on one machine."""

from contextlib import ExitStack

from blocklab_server import datafolder, hosting, processes
from blocklab_server.settings import Settings
from blocklab_server.worker.launcher import launcher_for


def serve(settings: Settings, tell: hosting.Tell) -> None:
    with hosting.until_stopped(settings), ExitStack() as running:
        running.enter_context(datafolder.sole_server(settings.data))
        listener = running.enter_context(hosting.listen(settings.host, settings.port))
        datafolder.record_address(settings.data, datafolder.local_url(settings.host, listener.getsockname()[1]))
        if not settings.redis_url:
            running.enter_context(processes.private_redis(settings))
        processes.wait_for_redis(settings)
        launcher = launcher_for(settings, tell)
        running.enter_context(processes.worker(settings.model_copy(update={"sandbox": launcher.name})))
        hosting.run_web(settings, listener, tell, launcher)
