"""A stand-in for an ESPectre 3 board on loopback. It replays a capture in the capture's time."""

import select
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from stillroom.formats.writing import Encoder

ORIGIN = "https://maker.example"
TICK_S = 0.02


class EspectreBoard(ThreadingHTTPServer):
    """Use it in a `with` block. `url` is the source, with the origin that the board admits.

    The capture loops, and `play` changes it. Its clock runs on between sessions. Set `refusal` to
    a status such as 503, or `is_silent` for a board that hears no packets.
    """

    def __init__(self, capture, *, port=0, limit_s=900):
        super().__init__(("127.0.0.1", port), _Handler)
        self.bare_url = f"espectre://127.0.0.1:{self.server_port}"
        self.url = f"{self.bare_url}?origin={ORIGIN}"
        self.refusal, self.is_silent = None, False
        self.requests = []
        """The headers of each."""
        self.in_session, self.session_ends = threading.Lock(), threading.Event()
        self.booted_s, self.limit_s = time.monotonic(), limit_s
        self._stream = capture.stream
        self.play(capture)
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *exception):
        self.refusal = 503
        self.end_session()
        self.shutdown()
        self.server_close()

    def play(self, capture):
        """From its start, as the same board."""
        time_s = capture.time_s - capture.time_s[0]
        self._playing = replace(capture, time_s=time_s, stream=self._stream), self.uptime_s()

    def end_session(self):
        """As on a loss of Wi-Fi: the socket closes, and no reason is sent."""
        self.session_ends.set()

    def uptime_s(self):
        return time.monotonic() - self.booted_s

    def heard(self, after_s, until_s):
        """The blocks of this span of uptime."""
        capture, began_s = self._playing
        period_s = capture.duration_s * len(capture) / (len(capture) - 1)
        first, last = (int(max(at_s - began_s, 0) // period_s) for at_s in (after_s, until_s))
        for lap in range(first, last + 1):
            time_s = capture.time_s + began_s + lap * period_s
            rows = np.flatnonzero((after_s < time_s) & (time_s <= until_s))
            if len(rows) and not self.is_silent:
                yield replace(capture[rows], time_s=time_s[rows])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        board = self.server
        board.requests.append(self.headers)
        self.close_connection = True
        if self.headers["Origin"] != ORIGIN:
            self.send_error(403)
        elif self.path != "/espectre/v1/csi":
            self.send_error(404)
        elif board.refusal or not board.in_session.acquire(blocking=False):
            self.send_error(board.refusal or 409)
        else:
            try:
                with suppress(OSError):
                    self._stream(board)
            finally:
                board.session_ends.clear()
                board.in_session.release()

    def log_message(self, *_):
        pass

    def _stream(self, board):
        encoder, sent_s, has_answered = Encoder("espectre3"), board.uptime_s(), False
        while sent_s < board.limit_s and not board.session_ends.wait(TICK_S):
            if select.select([self.connection], [], [], 0)[0]:
                return  # the client has closed its socket
            after_s, sent_s = sent_s, board.uptime_s()
            frames = [
                frame for block in board.heard(after_s, sent_s) for frame in encoder.records(block)
            ]
            if frames and not has_answered:
                has_answered = True
                self.send_response(200)
                self.send_header("Content-Type", "application/octet-stream")
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
            for first in range(0, len(frames), 4):
                chunk = b"".join(frames[first : first + 4])
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
