"""The checks that every request passes before any route sees it.

The token travels only in a header, never in a cookie. A browser therefore adds it to no request
by itself, so another site's page cannot act with it, whatever host name it resolves to us.

In the Home Assistant app, a request that comes through the Supervisor's ingress needs no token,
since Home Assistant has signed its user in. Only the connection's own address shows that.
"""

from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 4096
UPLOAD_PATH = "/api/restore"
"""Its route keeps a limit of its own."""
PUBLIC_PATHS = ("/", "/healthz")
PUBLIC_PREFIX = "/static/"
"""The sign-in page's files. They are the same on every installation."""

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors"
SAFETY_HEADERS = {
    "content-security-policy": f"{_POLICY} 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}
INGRESS_HEADERS = SAFETY_HEADERS | {"content-security-policy": f"{_POLICY} 'self'"}
"""Home Assistant shows the page in a frame, on its own origin."""


class SecurityMiddleware:
    """Denies by default: a new route needs the token unless it is listed as public here."""

    def __init__(
        self, app: ASGIApp, check_token: Callable[[str], bool], ingress_address: str | None = None
    ) -> None:
        self._app = app
        self._check_token = check_token
        self._ingress_address = ingress_address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_public = scope["path"] in PUBLIC_PATHS or scope["path"].startswith(PUBLIC_PREFIX)
        caching = {"cache-control": "no-cache" if is_public else "no-store"}
        headers = MutableHeaders(scope=scope)
        is_ingress = self._is_ingress(scope, headers)
        safety = INGRESS_HEADERS if is_ingress else SAFETY_HEADERS

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(safety | caching)
            await send(message)

        headers["content-type"] = "application/json"  # All we take, whatever `curl -d` calls it.
        answer: ASGIApp = self._app
        if not (is_public or is_ingress or self._has_token(headers)):
            challenge = {"WWW-Authenticate": "Bearer"}
            answer = error_response(401, "send the header `Authorization: Bearer TOKEN`", challenge)
        elif scope["path"] != UPLOAD_PATH:
            size_bytes = int(headers.get("content-length", 0))
            if "transfer-encoding" in headers:  # as on every POST that ingress passes on
                size_bytes, receive = await _read_ahead(receive)
            if size_bytes > MAX_BODY_BYTES:
                answer = error_response(413, f"a request body is at most {MAX_BODY_BYTES} bytes")
        await answer(scope, receive, send_safely)

    def _is_ingress(self, scope: Scope, headers: Headers) -> bool:
        """Ingress is signed in by a cookie, which a page of another site must not borrow."""
        peer = scope.get("client")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_supervisor = peer is not None and peer[0] == self._ingress_address
        return is_supervisor and "x-ingress-path" in headers and not is_foreign

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self._check_token(token.strip())


async def _read_ahead(receive: Receive) -> tuple[int, Receive]:
    """The body's size, counted only until it is too large, and a way to read it again."""
    messages = [await receive()]
    size_bytes = len(messages[0].get("body", b""))
    while messages[-1].get("more_body") and size_bytes <= MAX_BODY_BYTES:
        messages.append(await receive())
        size_bytes += len(messages[-1].get("body", b""))

    async def receive_again() -> Message:
        return messages.pop(0) if messages else await receive()

    return size_bytes, receive_again


def error_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
