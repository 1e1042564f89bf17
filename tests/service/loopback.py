"""Real parts on loopback: a `stillroom serve` process, mosquitto, an MQTT listener and a radio."""

import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.sources.radios import free_port, ruview_datagram, transmitting

TOKEN = "a-token-for-tests"
NO_DELAYS = "exit_delay_s = 0\nentry_delay_s = 0"


def wait_for(condition, limit_s=90, every_s=0.02):
    """Return the first true value. The limit allows for a first compilation on a busy machine."""
    deadline_s = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"waited {limit_s} s in vain"
        time.sleep(every_s)
    return value


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    """`stillroom serve`. Unless `sensors` says otherwise, "hall" listens on `udp_port`."""

    def __init__(self, folder, *, alarm=NO_DELAYS, sensors=None, more="", launcher=()):
        self.udp_port, self.port = free_port(), free_port(socket.SOCK_STREAM)
        self.config, self.log = Path(folder, "stillroom.toml"), Path(folder, "serve.log")
        self.data_dir = Path(folder, "state")
        self.launcher = launcher
        sensors = sensors or "[[sensor]]\nname = 'hall'\nsource = 'UDP'"
        sensors = sensors.replace("'UDP'", f"'udp://127.0.0.1:{self.udp_port}'")
        self.config.write_text(f"[web]\nport = {self.port}\n[alarm]\n{alarm}\n{sensors}\n{more}")
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            trust_env=False,
            timeout=90,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        self.http.close()

    def launch(self, **options):
        command = [
            *self.launcher,
            Path(sys.executable).with_name("stillroom"),
            "serve",
            self.config,
        ]
        with self.log.open("ab") as log:
            environment = os.environ | {"STILLROOM_TOKEN": TOKEN}
            self.process = subprocess.Popen(command, stderr=log, env=environment, **options)

    def start(self, **options):
        self.launch(**options)
        wait_for(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def state(self):
        return self.get("/api/state")

    def command(self, action, code=None):
        answer = self.http.post("/api/alarm", json={"action": action, "code": code})
        return answer.raise_for_status().json()

    def incidents(self, kind):
        """Oldest first."""
        return [each for each in self.get("/api/incidents")[::-1] if each["kind"] == kind]

    def wait_for_sensor(self, state, name="hall"):
        wait_for(lambda: self.state()["sensors"].get(name, {}).get("state") == state)

    def wait_for_alarm(self, state):
        wait_for(lambda: self.state()["alarm"] == state)


class Mosquitto:
    def __init__(self, program, folder, settings="allow_anonymous true"):
        self.port = free_port(socket.SOCK_STREAM)
        self.section = f"[mqtt]\nhost = '127.0.0.1'\nport = {self.port}\n"
        config = Path(folder, "mosquitto.conf")
        config.write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nlog_dest none\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        self._command = [program, "-c", config]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self._command)
        wait_for(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


class Listener:
    """Hears every topic. `messages` holds the time of arrival, topic and text of each."""

    def __init__(self, port, login=None, ca_file=None):
        self.messages, self.latest = [], {}
        self._is_subscribed = False
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if login:
            client.username_pw_set(*login)
        if ca_file:
            client.tls_set(str(ca_file))
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: setattr(self, "_is_subscribed", True)
        client.on_message = self._note
        client.connect("127.0.0.1", port)

    def __enter__(self):
        self._client.loop_start()
        wait_for(lambda: self._is_subscribed)
        return self

    def __exit__(self, *exception):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, payload, retain=False):
        text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self._client.publish(topic, text, qos=1, retain=retain).wait_for_publish(30)

    def wait_for(self, topic, text):
        wait_for(lambda: self.latest.get(topic) == text)

    def heard(self, topic):
        return [text for _, on, text in self.messages if on == topic]

    def events(self, kind):
        events = map(json.loads, self.heard("stillroom/event"))
        return [event for event in events if event["event_type"] == kind]

    def _note(self, client, userdata, message):
        text = message.payload.decode(errors="replace")
        self.messages.append((time.monotonic(), message.topic, text))
        self.latest[message.topic] = text


class Inbox(HTTPServer):
    """Stands in for a notification service. It takes what is posted to a `working` path."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def do_GET(self):
            self._answer({})

        def log_message(self, *_):
            pass

        def _answer(self, message):
            is_taken = self.path in self.server.working
            (self.server.taken if is_taken else self.server.refused).append((self.path, message))
            self.send_response(200 if is_taken else 503)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.working, self.taken, self.refused = {"/phone"}, [], []
        self.url = f"json://me:s3cret@127.0.0.1:{self.server_port}"
        self.section = f"[notify]\nurls = ['{self.url}/phone']\n"
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def told(self, words):
        texts = (f"{each.get('title')}: {each.get('message')}" for _, each in self.taken)
        return [text for text in texts if words in text]

    def wait_for(self, words):
        return wait_for(lambda: self.told(words))


@contextmanager
def radio(port, node=1, doing="quiet"):
    """A node at 100 Hz. Set `.doing` to "quiet", "moving", "breathing", "frozen" or None."""
    control = SimpleNamespace(doing=doing)

    def send(index):
        if doing := control.doing:
            index = 0 if doing == "frozen" else index
            person = {"moving": doing == "moving", "breathing": doing == "breathing"}
            datagram = ruview_datagram(index, node=node, **person)
            link.sendto(datagram, ("127.0.0.1", port))

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link, transmitting(send, limit_s=900):
        yield control
