"""Server-sent events. FastAPI's own way passes each through three tasks, which for a report takes 3 ms."""

from collections.abc import AsyncIterator

from fastapi.responses import Response, StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event

Bunch = list[tuple[str, str]]  # each event's name and data


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def respond(bunches: AsyncIterator[Bunch]) -> Response:
    """Each bunch is one write. An empty one keeps the connection alive."""

    async def chunks() -> AsyncIterator[bytes]:
        async for bunch in bunches:
            yield b"".join(format_sse_event(event=name, data_str=data) for name, data in bunch) or KEEPALIVE_COMMENT

    return EventStream(chunks(), headers={"X-Accel-Buffering": "no"})
