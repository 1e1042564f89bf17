"""The live stream, as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from stillroom.service.errors import NotFoundError
from stillroom.service.supervisor import Service
from stillroom.service.views import StateView, Trace

PERIOD_S = 0.2
CPU_SHARE = 0.05
"""All viewers together slow down rather than take more of the core that the alarm runs on."""
MAX_TRACES = 12


class Update(BaseModel):
    state: StateView
    traces: dict[str, Trace]
    """The rows that are new since the last update."""


def stream_routes(service: Service, is_stopping: Callable[[], bool]) -> APIRouter:
    routes = APIRouter()
    viewers = 0

    def next_event(cursors_s: dict[str, float | None]) -> tuple[str, float]:
        started_s = time.thread_time()
        traces = {}
        for sensor, after_s in cursors_s.items():
            with suppress(NotFoundError):
                trace = service.trace(sensor, after_s)
                if trace.time_s:
                    traces[sensor], cursors_s[sensor] = trace, trace.time_s[-1]
        update = Update(state=service.state(), traces=traces)
        return f"data: {update.model_dump_json()}\n\n", time.thread_time() - started_s

    async def events(sensors: list[str]) -> AsyncIterator[str]:
        nonlocal viewers
        cursors_s: dict[str, float | None] = dict.fromkeys(sensors)
        viewers += 1
        try:
            while not is_stopping():
                event, cost_s = await run_in_threadpool(next_event, cursors_s)
                yield event
                await asyncio.sleep(max(PERIOD_S, cost_s * viewers / CPU_SHARE))
        finally:
            viewers -= 1

    @routes.get(
        "/api/stream",
        tags=["alarm"],
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}},
    )
    async def stream(
        sensor: Annotated[list[str], Query(max_length=MAX_TRACES, default_factory=list)],
    ) -> Response:
        """Up to five events a second: `{"state": ..., "traces": {SENSOR: new rows}}`."""
        unbuffered = {"X-Accel-Buffering": "no"}
        return StreamingResponse(events(sensor), 200, unbuffered, "text/event-stream")

    return routes
