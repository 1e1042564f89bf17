"""A request's deadline, after which whoever sent it has been told that it failed."""

from contextvars import ContextVar

from stillroom.service.errors import TooLateError

deadline_at: ContextVar[float | None] = ContextVar("deadline_at", default=None)
"""Of the request being served, by the service's wall clock."""


def refuse_if_late(now_at: float) -> None:
    if (latest_at := deadline_at.get()) is not None and now_at > latest_at:
        raise TooLateError("the request came too late, so nothing was changed")
