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
        refusal = self._refusal(scope["path"], headers, needs_token=not (is_public or is_ingress))
        await (refusal or self._app)(scope, receive, send_safely)

    def _is_ingress(self, scope: Scope, headers: Headers) -> bool:
        """Ingress is signed in by a cookie, which a page of another site must not borrow."""
        peer = scope.get("client")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_supervisor = peer is not None and peer[0] == self._ingress_address
        return is_supervisor and "x-ingress-path" in headers and not is_foreign

    def _refusal(self, path: str, headers: Headers, *, needs_token: bool) -> Response | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if needs_token and not (scheme.lower() == "bearer" and self._check_token(token.strip())):
            challenge = {"WWW-Authenticate": "Bearer"}
            return error_response(401, "send the header `Authorization: Bearer TOKEN`", challenge)
        if path == UPLOAD_PATH:
            return None
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return error_response(413, f"a request body is at most {MAX_BODY_BYTES} bytes")
        if "transfer-encoding" in headers:
            return error_response(411, "send the body with a Content-Length")
        return None


def error_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
