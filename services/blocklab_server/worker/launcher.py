"""The sandbox that the settings ask for."""

from collections.abc import Callable

from blocklab.catalog import Queue
from blocklab.sandbox import Launcher, choose_launcher
from blocklab_server.settings import Settings


def launcher_for(settings: Settings, tell: Callable[[str], None], queue: Queue = "cpu") -> Launcher:
    hide = [settings.data, settings.course]
    return choose_launcher(settings.sandbox, hide, tell, device="cuda" if queue == "gpu" else "cpu")
