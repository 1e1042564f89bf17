"""Stand-ins on loopback for a push service and a mail server."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Push(BaseHTTPRequestHandler):
    """`server.answer(path, message)` gives a status, and for a redirect also the new path."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message |= {name: value for name, value in self.headers.items() if name == "X-Priority"}
        status, *location = self.server.answer(self.path, message)
        (self.server.taken if status == 200 else self.server.refused).append(message)
        self._reply(status, *location)

    def do_GET(self):
        self._reply(200)  # ntfy's own web page

    def _reply(self, status, location=""):
        self.send_response(status)
        self.send_header("Location", location)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


class Mail(StreamRequestHandler):
    """Refuses the mailbox "gone", and keeps the recipients and the text of each mail."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        recipients = []
        for line in self.rfile:
            verb, answer = line[:4].lower(), b"250 ok"
            if verb == b"rcpt" and b"gone" in line:
                answer = b"550 no such mailbox"
            elif verb == b"rcpt":
                recipients.append(line.decode().split("<")[1].split("@")[0])
            elif verb == b"data":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n")).decode()
                self.server.taken.append((recipients, text))
                recipients = []
            self.wfile.write(answer + b"\r\n")


@contextmanager
def serving(handler):
    kind = ThreadingHTTPServer if handler is Push else ThreadingTCPServer
    with kind(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        server.taken, server.refused, server.answer = [], [], lambda *_: [200]
        server.host = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
