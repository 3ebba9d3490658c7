"""The course's built pages, from the build that is `app.state.site` now: an edit to the course brings a new one."""

from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from blocklab.text import LANGUAGES, Language
from blocklab_server.web.files import Files


class SitePages:
    def __init__(self, language: Language) -> None:
        self._language = language

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = _files_in(scope["app"].state.site / self._language)
        if not answer:  # the course has only the other language
            other = next(language for language in LANGUAGES if language != self._language)
            answer = RedirectResponse(f"/{other}{quote(scope['path'].removeprefix(scope['root_path']))}")
        await answer(scope, receive, send)


@lru_cache(8)
def _files_in(folder: Path) -> ASGIApp | None:
    return Files(directory=folder, html=True) if folder.is_dir() else None
