"""The image's health check. It runs twice a minute, so it imports next to nothing."""

import os
import sys
from contextlib import closing
from http.client import HTTPConnection


def is_healthy(host: str, port: int) -> bool:
    """Whether a service that listens there is judging packets."""
    own_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        with closing(HTTPConnection(own_host, port, timeout=15)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(
        not is_healthy(os.environ["STILLROOM_WEB_HOST"], int(os.environ["STILLROOM_WEB_PORT"]))
    )
