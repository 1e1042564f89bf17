"""The connection to the MQTT broker."""

import logging
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from stillroom.errors import SettingError
from stillroom.service.config import MqttConfig
from stillroom.service.mqtt.discovery import Topics

log = logging.getLogger(__name__)

KEEPALIVE_S = 10
LONGEST_RECONNECT_S = 10
MAX_QUEUED_EVENTS = 100


class Broker:
    """Connects and reconnects in its own thread, which also calls `on_command`."""

    def __init__(self, config: MqttConfig, on_command: Callable[[bytes], None]) -> None:
        self.greetings = 0
        """Counts the occasions on which everything must be published again."""
        self.is_connected = False
        self.error: str | None = None
        self._config, self._topics, self._on_command = config, Topics(config), on_command
        self._port = config.port or (8883 if config.tls else 1883)
        client = Client(
            CallbackAPIVersion.VERSION2, f"stillroom-{self._topics.device_id}", protocol=MQTTv5
        )
        if config.username:
            password = config.password.get_secret_value() if config.password else None
            client.username_pw_set(config.username, password)
        if config.tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=config.ca_file))
            except OSError as error:
                raise SettingError(f"mqtt.ca_file: {config.ca_file}: {error}") from error
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_RECONNECT_S)
        client.max_queued_messages_set(MAX_QUEUED_EVENTS)
        client.enable_logger(logging.getLogger(f"{__name__}.paho"))
        client.suppress_exceptions = True  # logged instead, so that the thread lives on
        client.on_connect, client.on_connect_fail = self._connected, self._failed
        client.on_disconnect, client.on_message = self._disconnected, self._received
        self._client = client

    def start(self) -> None:
        # A clean start, so that no command from while we were away is carried out late.
        self._client.connect_async(self._config.host, self._port, KEEPALIVE_S, clean_start=True)
        self._client.loop_start()

    def stop(self) -> None:
        if self.is_connected:  # A clean goodbye does not send the will.
            with suppress(RuntimeError, ValueError):
                self._client.publish(self._topics.status, "offline", 1, True).wait_for_publish(2)
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def publish_state(self, topic: str, payload: str) -> None:
        """Never queued: after a reconnection an old state could overtake the present one."""
        self._client.publish(topic, payload, qos=0, retain=True)

    def publish_event(self, payload: str) -> None:
        """Queued while the broker is away."""
        self._client.publish(self._topics.event, payload, qos=1)

    def _connected(self, client: Client, _: Any, flags: Any, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            self._fail(f"refused the connection: {str(reason).lower()}")
            return
        if isinstance(link := client.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._config.panel:
            # Without this option the first delivery of a retained command looks like any other.
            options = SubscribeOptions(qos=1, retainAsPublished=True)
            client.subscribe(self._topics.command, options=options)
        client.subscribe(self._topics.birth)
        log.info("connected to the MQTT broker")
        self.is_connected, self.error = True, None
        self.greetings += 1

    def _failed(self, *_: Any) -> None:
        self._fail(f"cannot be reached: {sys.exception()}")

    def _disconnected(self, *_: Any) -> None:
        if self.is_connected or not self.error:
            self._fail("closed the connection")
        self.is_connected = False

    def _fail(self, cause: str) -> None:
        self.error = f"the MQTT broker at {self._config.host}:{self._port} {cause}"

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if message.topic == self._topics.birth:
            self.greetings += message.payload == b"online"
        elif not message.retain:
            self._on_command(bytes(message.payload))
        elif message.payload:
            log.warning("ignored a retained MQTT command")
