"""The connection to the MQTT broker."""

import logging
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from stillroom.errors import SettingError
from stillroom.service.config import MqttConfig
from stillroom.service.mqtt.discovery import Topics

log = logging.getLogger(__name__)

KEEPALIVE_S = 10
LONGEST_RECONNECT_S = 10
RECHECK_S = 5.0
"""How often what the broker denied is tried again, and how long it has to pass a command on."""
GOODBYE_LIMIT_S = 2.0
MAX_QUEUED_EVENTS = 100


@dataclass(frozen=True, eq=False)
class Publication:
    topic: str
    payload: str
    retain: bool = False


class Broker:
    """Connects and reconnects in its own thread. Another one calls `on_command`.

    All is published at QoS 1, since only then does a broker say what it denies. Each connection
    has a new client, which would otherwise send the states of the last one again, hours late.
    """

    def __init__(self, config: MqttConfig, on_command: Callable[[bytes], None]) -> None:
        self.greetings = 0
        """Counts the occasions on which everything must be published again."""
        self.connections = 0
        self.is_connected = False
        self._listeners: dict[str, Callable[[MQTTMessage], None]] = {}
        self._config, self._topics, self._on_command = config, Topics(config), on_command
        self._port = config.port or (8883 if config.tls else 1883)
        self._tls = _tls_context(config) if config.tls else None
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._client = self._new_client()
        self._fault: str | None = None
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        """From the client's thread, which holds locks of its own. None ends the connection."""
        self._states: dict[str, Publication] = {}
        self._events: deque[Publication] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._unanswered: dict[int, Publication] = {}
        self._subscribing: dict[int | None, str] = {}
        self._denied_publishing: dict[str, str] = {}
        self._denied_reading: dict[str, str] = {}
        self._may_probe, self._awaits_probe = config.panel, False

    @property
    def error(self) -> str | None:
        with self._lock:
            denials = [
                f"denies {verb} {min(topics)}{' and more' * (len(topics) > 1)}"
                f" ({topics[min(topics)]})"
                for verb, topics in (
                    ("publishing to", self._denied_publishing),
                    ("reading", self._denied_reading),
                )
                if topics
            ]
            cause = self._fault or (denials and f"{' and '.join(denials)}; check its access list")
        return f"the MQTT broker at {self._config.host}:{self._port} {cause}" if cause else None

    def listen(self, topics: str, hear: Callable[[MQTTMessage], None]) -> None:
        """Call it before `start`. Retained messages are passed on too."""
        self._listeners[topics] = hear

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._work.put(None)
        self._thread.join(2 * GOODBYE_LIMIT_S)

    def publish_state(self, topic: str, payload: str) -> None:
        """Never queued: after a reconnection an old state could overtake the present one."""
        with self._lock:
            self._states[topic] = Publication(topic, payload, retain=True)
            self._publish(self._states[topic])

    def publish_event(self, payload: str) -> None:
        """Kept until the broker has accepted it."""
        with self._lock:
            self._events.append(Publication(self._topics.event, payload))
            self._publish(self._events[-1])

    def _new_client(self) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2,
            f"stillroom-{self._topics.device_id}",
            protocol=MQTTv5,
            reconnect_on_failure=False,
        )
        if username := self._config.username:
            password = self._config.password
            client.username_pw_set(username, password.get_secret_value() if password else None)
        if self._tls:
            client.tls_set_context(self._tls)
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.enable_logger(logging.getLogger(f"{__name__}.paho"))
        client.suppress_exceptions = True  # logged instead, so that the thread lives on
        client.on_connect = lambda _, __, ___, reason, ____: self._later(self._connected, reason)
        client.on_publish = lambda _, __, id, reason, ___: self._later(self._answered, id, reason)
        client.on_subscribe = lambda _, __, id, reasons, ___: self._later(
            self._subscribed, id, reasons[0]
        )
        client.on_disconnect, client.on_message = self._disconnected, self._received
        return client

    def _later(self, step: Callable[..., None], *arguments: Any) -> None:
        self._work.put(lambda: step(*arguments))

    def _stay_connected(self) -> None:
        wait_s = 1
        while not self._stopping.is_set():
            greetings = self.greetings
            try:
                # A clean start, so that no command from while we were away is carried out late.
                self._client.connect(self._config.host, self._port, KEEPALIVE_S, clean_start=True)
            except OSError as error:
                self._fault = f"cannot be reached: {error}"
            else:
                self._converse()
            wait_s = 1 if self.greetings > greetings else wait_s
            self._client = self._new_client()
            self._stopping.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RECONNECT_S)

    def _converse(self) -> None:
        """Handle the broker's answers until the connection ends."""
        self._work, recheck_s = SimpleQueue(), time.monotonic() + RECHECK_S
        self._client.loop_start()
        while not self._stopping.is_set():
            try:
                step = self._work.get(timeout=max(0, recheck_s - time.monotonic()))
            except Empty:
                step, recheck_s = self._recheck, time.monotonic() + RECHECK_S
            if step is None:
                break
            with self._lock:
                step()
        if self.is_connected:  # A clean goodbye does not send the will.
            with suppress(RuntimeError, ValueError):
                goodbye = self._client.publish(self._topics.status, "offline", 1, retain=True)
                goodbye.wait_for_publish(GOODBYE_LIMIT_S)
        with self._lock:
            self.is_connected = False
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._fault = f"refused the connection: {str(reason).lower()}"
            return
        if isinstance(link := self._client.socket(), socket.socket):
            with suppress(OSError):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        log.info("connected to the MQTT broker")
        self.connections += 1
        self.is_connected, self._fault, self._awaits_probe = True, None, False
        self._unanswered, self._subscribing = {}, {}
        self._denied_publishing, self._denied_reading = {}, {}
        if self._config.panel:
            self._subscribe(self._topics.command)
        for topic in dict.fromkeys([*self._listeners, self._topics.birth]):
            self._subscribe(topic)
        for event in self._events:
            self._publish(event)
        self.greetings += 1

    def _disconnected(self, _: Client, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        def note() -> None:
            if self.is_connected or not self._fault:
                cause = f": {str(reason).lower()}" if flags.is_disconnect_packet_from_server else ""
                self._fault = f"closed the connection{cause}"
            self.is_connected = False

        self._work.put(note)
        self._work.put(None)

    def _publish(self, publication: Publication) -> None:
        if self.is_connected:
            sent = self._client.publish(
                publication.topic, publication.payload, 1, publication.retain
            )
            self._unanswered[sent.mid] = publication

    def _answered(self, id: int, reason: ReasonCode) -> None:
        if not (publication := self._unanswered.pop(id, None)):
            return
        if publication.topic == self._topics.command:
            self._may_probe = not reason.is_failure
            self._awaits_probe &= self._may_probe
        elif reason.is_failure:
            self._denied_publishing[publication.topic] = str(reason).lower()
        else:
            self._denied_publishing.pop(publication.topic, None)
            if publication in self._events:
                self._events.remove(publication)

    def _subscribe(self, topic: str) -> None:
        # Without this option the first delivery of a retained command looks like any other.
        options = SubscribeOptions(qos=1, retainAsPublished=True)
        self._subscribing[self._client.subscribe(topic, options=options)[1]] = topic

    def _subscribed(self, id: int, reason: ReasonCode) -> None:
        topic = self._subscribing.pop(id)
        if reason.is_failure:
            self._denied_reading[topic] = str(reason).lower()
        elif topic == self._topics.command and self._may_probe:
            # Mosquitto's access file grants any subscription, and then passes nothing on. An
            # empty command shows that. It is not sent again to a broker that took it badly.
            self._may_probe, self._awaits_probe = False, True
            self._publish(Publication(topic, ""))
        else:
            self._denied_reading.pop(topic, None)

    def _heard_probe(self) -> None:
        self._awaits_probe = False
        self._denied_reading.pop(self._topics.command, None)

    def _recheck(self) -> None:
        """An access list can be corrected without a reconnection."""
        if self._awaits_probe and self._may_probe:
            self._denied_reading[self._topics.command] = "no command is passed on"
        for topic in self._denied_reading:
            self._subscribe(topic)
        for publication in (*self._states.values(), *self._events):
            if publication.topic in self._denied_publishing:
                self._publish(publication)

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        for topics, hear in self._listeners.items():
            if topic_matches_sub(topics, message.topic):
                hear(message)
        if message.topic != self._topics.command:
            self.greetings += (message.topic, message.payload) == (self._topics.birth, b"online")
        elif not message.payload:
            self._later(self._heard_probe)
        elif message.retain:
            log.warning("ignored a retained MQTT command")
        else:
            self._on_command(bytes(message.payload))


def _tls_context(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise SettingError(f"mqtt.ca_file: {config.ca_file}: {error}") from error
    if config.ca_file:
        # Python 3.13 refuses an authority without a key usage, as `openssl req -x509` makes them.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
