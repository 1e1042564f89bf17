"""Stops a redirect from passing for a delivery.

After status 301, 302 or 303, requests drops the message and fetches the new page, whose 200 apprise
takes for success. After 307 or 308 it sends the message on. Apprise can only follow all or none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import requests

_is_strict = ContextVar("is_strict", default=False)
_rebuild_method = requests.Session.rebuild_method


class LossyRedirectError(requests.RequestException):
    pass


@contextmanager
def refusing_lossy_redirects() -> Iterator[None]:
    """Other users of requests in this process are left as they are."""
    requests.Session.rebuild_method = _keep_method  # type: ignore[method-assign, assignment]
    token = _is_strict.set(True)
    try:
        yield
    finally:
        _is_strict.reset(token)


def _keep_method(
    self: requests.Session, prepared_request: requests.PreparedRequest, response: requests.Response
) -> None:
    if _is_strict.get() and prepared_request.method != "GET" and response.status_code < 307:
        raise LossyRedirectError(
            f"the server redirects (HTTP {response.status_code}), which would drop the message;"
            " give the final address, such as ntfys:// for https"
        )
    _rebuild_method(self, prepared_request, response)
