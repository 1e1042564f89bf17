"""Listening to another alarm panel, such as Alarmo."""

from collections.abc import Callable

from paho.mqtt.client import MQTTMessage

from stillroom.service.alarm.machine import AlarmState
from stillroom.service.config import FollowConfig
from stillroom.service.mqtt.broker import Broker

MAX_SHOWN_PAYLOAD = 40


class PanelFollower:
    """What was heard on an earlier connection may be out of date, and counts as not known."""

    def __init__(
        self, config: FollowConfig, broker: Broker, on_state: Callable[[AlarmState], None]
    ) -> None:
        self._config, self._broker, self._on_state = config, broker, on_state
        self._heard_on = self._offline_on = -1
        self._odd_payload: str | None = None
        broker.listen(config.topic, self._hear_state)
        broker.listen(config.availability_topic, self._hear_availability)

    @property
    def doubt(self) -> str | None:
        """Why the panel's state is not known."""
        topic, connection = self._config.topic, self._broker.connections
        if not self._broker.is_connected:
            return "the MQTT broker is away"
        if self._offline_on == connection:
            return f"{self._config.availability_topic} says that it is offline"
        if self._heard_on != connection:
            return f"nothing has come on {topic}; switch on its MQTT, and check the topic"
        if self._odd_payload is not None:
            return f"{topic} says {self._odd_payload!r}; give that a state under [follow]"
        return None

    def _hear_state(self, message: MQTTMessage) -> None:
        text = message.payload.decode(errors="replace")
        if state := self._config.state_of(text):
            self._on_state(state)
        self._odd_payload = None if state else text[:MAX_SHOWN_PAYLOAD]
        self._heard_on, self._offline_on = self._broker.connections, -1

    def _hear_availability(self, message: MQTTMessage) -> None:
        is_offline = message.payload.strip().lower() == b"offline"
        self._offline_on = self._broker.connections if is_offline else -1
