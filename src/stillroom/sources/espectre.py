"""Asking an ESPectre 3 board for its stream of CSI, over HTTP."""

import time
from collections.abc import Iterator

import h11

from stillroom.errors import SourceError
from stillroom.sources.address import Address

STREAM_PATH = "/espectre/v1/csi"
RECONNECT_AFTER_S = 10.0
"""A board sends no heartbeat, nor even its status line before its first record."""

_REFUSALS = {
    404: "the board has no CSI stream (404): flash ESPectre 3's Native or ESPHome firmware",
    409: (
        "the board is busy (409): it streams to one program at a time, and not while its sensing "
        "is off or its Wi-Fi is changing. Close ESPectre's web tools and any other Stillroom"
    ),
    503: "the board is shutting down or restarting (503); it is read again when it is back",
}


class BoardSession:
    """One request and its endless answer. It does no input or output itself."""

    def __init__(self, address: Address) -> None:
        self.is_streaming = False
        self._origin = address.origin
        self._heard_s = time.monotonic()
        self._http = h11.Connection(h11.CLIENT)
        host = f"[{address.host}]" if ":" in address.host else address.host.encode("idna").decode()
        headers = [("Host", f"{host}:{address.port}")]
        if self._origin:
            headers.append(("Origin", self._origin))
        request = h11.Request(method="GET", target=STREAM_PATH, headers=headers)
        self.request = self._http.send(request) + self._http.send(h11.EndOfMessage())

    def frames_in(self, received: bytes) -> Iterator[bytes]:
        """The stream's bytes, without HTTP's. Raises when the session is refused or over."""
        if not received:
            if time.monotonic() - self._heard_s > RECONNECT_AFTER_S:
                raise SourceError(
                    "the board is connected but sends no CSI: it measures the router's answers "
                    "to its pings, so check that the router gives them"
                )
            return
        self._heard_s = time.monotonic()
        self._http.receive_data(received)
        try:
            while (event := self._http.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Data):
                    yield bytes(event.data)
                elif not isinstance(event, h11.Response):
                    raise ConnectionResetError("the board ended the stream")
                elif event.status_code == 200:
                    self.is_streaming = True
                else:
                    raise SourceError(self._refusal(event.status_code))
        except h11.RemoteProtocolError:
            raise SourceError("the answer is not HTTP: check the address and the port") from None

    def _refusal(self, status: int) -> str:
        if status != 403:
            return _REFUSALS.get(status, f"the answer is HTTP {status}: is this an ESPectre 3?")
        sent = f"not {self._origin}" if self._origin else "and Stillroom sends none by itself"
        return (
            f"the board refuses (403): it admits only an Origin that its firmware lists, {sent}. "
            "The published firmware lists only its maker's site. If the board is yours, name one "
            "that it admits by ending the address with ?origin=https://SITE"
        )
