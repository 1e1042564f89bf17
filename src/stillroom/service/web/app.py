"""The web application: routes, the dashboard's files, errors and the OpenAPI description."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from stillroom.errors import StillroomError, StoreError
from stillroom.service.deadline import deadline_at, refuse_if_late
from stillroom.service.errors import (
    ConfigFileError,
    LockedOutError,
    NotFoundError,
    NotInChargeError,
    TooLateError,
    WrongPinError,
)
from stillroom.service.runner import Service
from stillroom.service.web.api import ErrorBody, PinErrorBody, api_routes
from stillroom.service.web.coverage import coverage_routes
from stillroom.service.web.follow import follow_routes
from stillroom.service.web.pins import pin_routes
from stillroom.service.web.security import SecurityMiddleware, error_response
from stillroom.service.web.setup import setup_routes
from stillroom.service.web.stream import stream_routes
from stillroom.service.web.teaching import teaching_routes

STATIC = Path(__file__).with_name("static")
STATUS_CODES = {
    NotFoundError: 404,
    TooLateError: 409,
    ConfigFileError: 409,
    NotInChargeError: 409,
    LockedOutError: 429,
    StoreError: 503,
}
DEADLINE_HELP = "A time by the clock of `now_at`, after which the request changes nothing."
Deadline = Annotated[float | None, Header(allow_inf_nan=False, description=DEADLINE_HELP)]


def build_web_app(
    service: Service,
    is_stopping: Callable[[], bool],
    extra_routes: Sequence[APIRouter] = (),
    ingress_address: str | None = None,
) -> FastAPI:
    # FastAPI's documentation pages load scripts from a CDN, so they are off.
    app = FastAPI(title="Stillroom", version=version("stillroom"), docs_url=None, redoc_url=None)
    app.add_middleware(
        SecurityMiddleware, check_token=service.check_token, ingress_address=ingress_address
    )

    async def note_deadline(stillroom_deadline: Deadline = None) -> None:
        """It is async so that the route, which starts in this task, inherits the value."""
        deadline_at.set(stillroom_deadline)
        refuse_if_late(service.now_at)

    for routes in (
        api_routes(service),
        coverage_routes(service),
        teaching_routes(service),
        pin_routes(service),
        follow_routes(service),
        setup_routes(service),
        stream_routes(service, is_stopping),
        *extra_routes,
    ):
        app.include_router(
            routes,
            dependencies=[
                Depends(HTTPBearer(auto_error=False)),  # for the OpenAPI description
                Depends(note_deadline),
            ],
            responses={
                401: {"model": ErrorBody, "description": "The token is missing or wrong"},
                422: {"model": ErrorBody, "description": "A parameter or the body is wrong"},
            },
        )
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/healthz", tags=["monitoring"])
    async def check_health() -> Response:
        """Needs no token, and tells only that the service runs."""
        return (
            JSONResponse({"status": "ok"})
            if service.healthy
            else error_response(503, "not running")
        )

    @app.exception_handler(StillroomError)
    async def refuse(request: Request, error: StillroomError) -> Response:
        headers = {}
        if isinstance(error, LockedOutError):
            headers["Retry-After"] = str(error.retry_after_s)
        return error_response(STATUS_CODES.get(type(error), 422), str(error), headers)

    @app.exception_handler(WrongPinError)
    async def refuse_pin(request: Request, error: WrongPinError) -> Response:
        body = PinErrorBody(
            detail=str(error), tries_left=error.tries_left, retry_after_s=error.retry_after_s
        )
        return JSONResponse(body.model_dump(), 403)

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> Response:
        """The stock answer repeats the input, which may hold the PIN."""
        first = error.errors()[0]
        return error_response(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")

    return app
