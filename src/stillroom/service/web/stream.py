"""The live stream, as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from stillroom.service.errors import NotFoundError
from stillroom.service.runner import Service
from stillroom.service.schemas import ChartRows, StateView

PERIOD_S = 0.2
CPU_SHARE = 0.05
"""All viewers together slow down rather than take more of the core that the alarm runs on."""
MAX_TRACES = 12


class Update(BaseModel):
    state: StateView
    traces: dict[str, ChartRows]
    """The rows that are new since the last update."""


def stream_routes(service: Service, is_stopping: Callable[[], bool]) -> APIRouter:
    routes = APIRouter()
    viewers = 0

    def next_update(cursors_s: dict[str, float | None]) -> tuple[Update, float]:
        started_s = time.thread_time()
        traces = {}
        for sensor, after_s in cursors_s.items():
            with suppress(NotFoundError):
                trace = service.trace(sensor, after_s)
                if trace.time_s:
                    traces[sensor], cursors_s[sensor] = trace, trace.time_s[-1]
        return Update(state=service.state(), traces=traces), time.thread_time() - started_s

    @routes.get("/api/stream", tags=["alarm"], response_class=EventSourceResponse)
    async def stream(
        sensor: Annotated[list[str], Query(max_length=MAX_TRACES, default_factory=list)],
    ) -> AsyncIterable[Update]:
        """Up to five events a second: `{"state": ..., "traces": {SENSOR: new rows}}`."""
        nonlocal viewers
        cursors_s: dict[str, float | None] = dict.fromkeys(sensor)
        viewers += 1
        try:
            while not is_stopping():
                update, cost_s = await run_in_threadpool(next_update, cursors_s)
                yield update
                await asyncio.sleep(max(PERIOD_S, cost_s * viewers / CPU_SHARE))
        finally:
            viewers -= 1

    return routes
