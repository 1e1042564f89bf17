"""Notifications through the real apprise, to a web server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.service.loopback import wait_for
from tests.service.stepped_system import QUIET, WALKING


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_taken = self.path in self.server.working
        (self.server.taken if is_taken else self.server.refused).append((self.path, message))
        self.send_response(200 if is_taken else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("stillroom.service.notify.FIRST_RETRY_S", 0.05)
    with HTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.working, server.taken, server.refused = {"/phone"}, [], []
        server.url = f"json://me:s3cret@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def raise_alarm(system, sensor="hall"):
    system.parts.notifier.start()
    system.run(2, **{sensor: QUIET})
    system.command("arm_away")
    system.run(1, **{sensor: WALKING})
    system.command("disarm")


def test_an_outage_and_a_crash_delay_an_alert_but_do_not_lose_it(
    new_system, inbox, caplog, tmp_path
):
    caplog.set_level("DEBUG", "apprise")
    system = new_system(notify={"urls": [f"{inbox.url}/pager", f"{inbox.url}/phone"]})
    raise_alarm(system)
    wait_for(lambda: len(inbox.refused) >= 2 and len(system.parts.notifier.outbox) == 1)
    assert "notify.urls[1] does not take" in system.state.problems[0]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").glob("state.db*"))
    assert "s3cret" not in caplog.text + system.state.model_dump_json() + str(stored)

    system.parts.notifier.stop()
    system.crash()
    inbox.working.add("/pager")
    system.parts.notifier.start()
    wait_for(lambda: not len(system.parts.notifier.outbox))
    system.parts.notifier.stop()
    assert {path for path, _ in inbox.taken} == {"/phone", "/pager"}
    for _, message in inbox.taken:
        assert message["title"] == "Stillroom: ALARM"
        assert message["message"].startswith("Motion in hall, armed away, 2027-01-1")


def test_an_alert_follows_a_corrected_address_and_names_stay_text(new_system, inbox):
    system = new_system(["<b>hall"], notify={"urls": [f"{inbox.url}/typo"]})
    raise_alarm(system, "<b>hall")
    system.parts.notifier.stop()
    system.values["notify"] = {"urls": [f"{inbox.url}/phone?format=html"]}
    system.crash()
    system.parts.notifier.start()
    ((_, message),) = wait_for(lambda: inbox.taken)
    system.parts.notifier.stop()
    assert "&lt;b&gt;hall" in message["message"]
