"""The checks that every request passes before any route sees it.

The token travels only in a header, never in a cookie. A browser therefore adds it to no request
by itself, so another site's page cannot act with it, whatever host name it resolves to us.
"""

from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 4096
PUBLIC_PATHS = ("/", "/healthz")
PUBLIC_PREFIX = "/static/"
"""The sign-in page's files. They are the same on every installation."""

SAFETY_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}


class SecurityMiddleware:
    """Denies by default: a new route needs the token unless it is listed as public here."""

    def __init__(self, app: ASGIApp, check_token: Callable[[str], bool]) -> None:
        self._app = app
        self._check_token = check_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_public = scope["path"] in PUBLIC_PATHS or scope["path"].startswith(PUBLIC_PREFIX)
        caching = {"cache-control": "no-cache" if is_public else "no-store"}

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS | caching)
            await send(message)

        headers = MutableHeaders(scope=scope)
        headers["content-type"] = "application/json"  # All we take, whatever `curl -d` calls it.
        refusal = self._refusal(headers, is_public)
        await (refusal or self._app)(scope, receive, send_safely)

    def _refusal(self, headers: Headers, is_public: bool) -> Response | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not is_public and not (scheme.lower() == "bearer" and self._check_token(token.strip())):
            challenge = {"WWW-Authenticate": "Bearer"}
            return error_response(401, "send the header `Authorization: Bearer TOKEN`", challenge)
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return error_response(413, f"a request body is at most {MAX_BODY_BYTES} bytes")
        if "transfer-encoding" in headers:
            return error_response(411, "send the body with a Content-Length")
        return None


def error_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
