"""Uvicorn, set up for this service."""

import gc
import socket
from pathlib import Path

import uvicorn

from blocklab_server.service import Service
from blocklab_server.web.app import create_app


class Server(uvicorn.Server):
    def __init__(self, service: Service, site: Path) -> None:
        self._app = create_app(service, site)
        config = uvicorn.Config(
            self._app,
            access_log=False,  # a sign-in link's secret is in its path
            log_config=None,  # leaves it to `logs.set_up`
            log_level="warning",
            proxy_headers=False,  # `proxy.Forwarded` reads them, and the host too
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._service = service

    def show(self, site: Path) -> None:
        """Serve this build of the course from now on."""
        self._app.state.site = site

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.broker.announce_work("cpu")  # a first message is slow to send, and work may be left from before
        await super().startup(sockets)
        gc.freeze()  # or a full collection stops a request to walk every imported module

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.closing.set()  # Uvicorn waits for open responses, and an event stream is one
        await super().shutdown(sockets)
        await self._service.events.close()
