"""A stand-in for Home Assistant's Supervisor on loopback: its ingress and its services API."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS = "127.0.0.2"
APP_TOKEN = "a-token-for-the-app"
PREFIX = "/api/hassio_ingress/a-path-for-the-app"
PANEL = f'<iframe src="{PREFIX}/" style="border: 0; width: 100%; height: 95vh"></iframe>'
MAX_READ_BYTES = 16 << 20
HOP_HEADERS = ("connection", "transfer-encoding", "content-length", "content-type")


class StandInSupervisor(ThreadingHTTPServer):
    """Use it in a `with` block, and give the service `environment`.

    `ingress_url` leads to the app on `app_port`, and `panel_url` shows that in a frame. Until
    `provide_broker` is called, the services API answers 400.
    """

    def __init__(self, app_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.app_port, self.broker, self.times_asked = app_port, None, 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ingress_url, self.panel_url = f"{self.url}{PREFIX}/", f"{self.url}/panel"
        self.environment = {
            "STILLROOM_SUPERVISOR_URL": self.url,
            "STILLROOM_SUPERVISOR_ADDRESS": ADDRESS,
            "SUPERVISOR_TOKEN": APP_TOKEN,
        }
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def provide_broker(self, port, **login):
        self.broker = {"host": "127.0.0.1", "port": port, "ssl": False, "protocol": "3.1.1"} | login


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(f"{PREFIX}/"):
            with suppress(OSError, HTTPException):
                self._relay()
        elif self.path == "/panel":
            self._answer(200, PANEL, "text/html")
        elif self.path != "/services/mqtt":
            self._answer(404, "{}")
        elif self.headers["Authorization"] != f"Bearer {APP_TOKEN}":
            self._answer(401, "{}")
        elif broker := self.server.broker:
            self.server.times_asked += 1
            self._answer(200, json.dumps({"result": "ok", "data": broker}))
        else:
            self.server.times_asked += 1
            self._answer(400, json.dumps({"result": "error", "message": "Service not enabled"}))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def _answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def _relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()} | {
            "x-ingress-path": PREFIX,
            "x-forwarded-for": "127.0.0.9",
            "x-forwarded-proto": "http",
            "x-remote-user-id": "0123456789abcdef",
        }
        body = self.rfile.read(int(headers.get("content-length", 0))) or None
        if self.command == "POST":  # With `ingress_stream` it goes on in chunks, with no length.
            headers.pop("content-length", None)
            body = iter([body[:5], body[5:]] if body else [])
        elif len(body or b"") > MAX_READ_BYTES:
            self._answer(413, "{}")
            return
        app = HTTPConnection("127.0.0.1", self.server.app_port, 90, source_address=(ADDRESS, 0))
        with closing(app):
            app.request(self.command, self.path.removeprefix(PREFIX), body, headers)
            answer = app.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in HOP_HEADERS:
                    self.send_header(name, value)
            if kind := answer.getheader("content-type"):
                self.send_header("Content-Type", kind.partition(";")[0])  # as the real one does
            self.end_headers()
            while part := answer.read1():
                self.wfile.write(part)
