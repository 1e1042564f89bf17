"""Calls an outside watchdog, which can tell the owner what a dead computer cannot."""

import threading
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

from stillroom.service.config import HeartbeatConfig

HEARTBEAT_TIMEOUT_S = 10.0


class Heartbeat:
    def __init__(self, config: HeartbeatConfig, is_healthy: Callable[[], bool]) -> None:
        self.problem: str | None = None
        """It never holds the address, which is a secret."""
        self._config, self._is_healthy = config, is_healthy
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._repeat, name="heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self) -> None:
        while not self._stopping.is_set():
            if self._is_healthy():
                fault = self._call()
                self.problem = fault and f"heartbeat.url {fault}"
            self._stopping.wait(self._config.every_s)

    def _call(self) -> str | None:
        try:
            urlopen(self._config.url.get_secret_value(), timeout=HEARTBEAT_TIMEOUT_S).close()
        except HTTPError as error:
            error.close()
            return f"answers with HTTP status {error.code}"
        except OSError as error:
            return f"cannot be reached: {getattr(error, 'reason', error)}"
        except (HTTPException, ValueError):
            return "does not answer in HTTP"
        return None
