"""Keeps the MQTT topics in step with the service, and reads commands from them."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from paho.mqtt.client import MQTTMessage
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from stillroom.errors import SettingError, StillroomError
from stillroom.methods.contract import MAX_SENSITIVITY
from stillroom.service.alarm.machine import Action, AlarmState
from stillroom.service.alarm.zones import ZoneReading
from stillroom.service.alerts import Alert
from stillroom.service.config import FollowConfig, MqttConfig
from stillroom.service.control.controller import AlarmController
from stillroom.service.mqtt import discovery
from stillroom.service.mqtt.breathing import BreathingReport
from stillroom.service.mqtt.broker import Broker
from stillroom.service.mqtt.diagnostics import LinkReport
from stillroom.service.mqtt.follower import PanelFollower
from stillroom.service.sensors.occupancy import zone_occupancy
from stillroom.service.sensors.recognition import RECOGNITION_KINDS, RecognitionKind
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.state import StateStore

log = logging.getLogger(__name__)

Parsed = TypeVar("Parsed", bound=BaseModel)

MOTION_PAYLOADS = {"motion": "ON", "quiet": "OFF", "unavailable": discovery.NO_VALUE}
OCCUPANCY_PAYLOADS = {"occupied": "ON", "clear": "OFF", "unavailable": discovery.NO_VALUE}
MAX_COMMAND_BYTES = 1024


class MqttCommand(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Action
    code: str | None = None

    @field_validator("action", mode="before")
    @classmethod
    def _any_case(cls, action: object) -> object:
        return action.strip().lower() if isinstance(action, str) else action


class MqttTuning(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sensitivity: float = Field(ge=0, le=MAX_SENSITIVITY)
    code: str | None = None


class Orders(NamedTuple):
    """What messages can ask of the service. The last argument of the first two is a PIN."""

    obey: Callable[[Action, str | None], object]
    tune: Callable[[str, float, str | None], object]
    mirror: Callable[[AlarmState], None]


class MqttPublisher:
    """Publishes what has changed, and everything when the broker or Home Assistant is back."""

    def __init__(
        self, config: MqttConfig, follow: FollowConfig | None, store: StateStore, orders: Orders
    ) -> None:
        self._can_tune = config.panel
        if follow:  # A second panel would sound the siren a second time.
            config = config.model_copy(update={"panel": False})
        self.broker = Broker(config, lambda payload: self._refusing(self._obey, payload))
        self.follower = PanelFollower(follow, self.broker, orders.mirror) if follow else None
        self._config, self._store, self._orders = config, store, orders
        self._links: defaultdict[str, LinkReport] = defaultdict(LinkReport)
        self._breathing: defaultdict[str, BreathingReport] = defaultdict(BreathingReport)
        self._tunable: dict[str, str] = {}
        """Sensors by their command topic."""
        self._topics = discovery.Topics(config)
        self._greetings = 0
        self._sent: dict[str, str] = {}
        self._zone_readings: Mapping[str, ZoneReading] = {}
        self._zone_ids: dict[str, str] = {}
        self._described: tuple[int, bool] | None = None
        self._subjects: tuple[object, ...] = ()
        """All that the last discovery message depends on."""
        self._entities: dict[str, list[str]] = store.get("entities", {})
        self._labels: dict[tuple[str, RecognitionKind], list[str]] = {}
        self._events: list[dict[str, Any]] = []
        self._refusal: str | None = None
        if self._can_tune:
            topics = self._topics.any_sensitivity_command
            self.broker.listen(topics, lambda message: self._refusing(self._tune, message))

    def announce(self, alert: Alert) -> None:
        """The event goes out with the next `show`, by when the incident is on disk."""
        if alert.kind != "refused":  # `_refusing` tells those, also of what is no command at all
            fields = ("incident", "summary", "zones", "sensors", "started_at", "simulated")
            details = {name: getattr(alert, name) for name in fields}
            self._events.append({"event_type": alert.kind} | details)

    def show(self, controller: AlarmController) -> None:
        """The urgent part, cheap enough for every tick."""
        if self.broker.is_connected and not self.is_behind:
            if not self.follower:
                self._show_panel(controller)
            if controller.zone_readings != self._zone_readings:
                for zone, reading in controller.zone_readings.items():
                    if (id := self._zone_ids.get(zone)) and reading != self._zone_readings.get(
                        zone
                    ):
                        self._send(self._topics.motion(id), MOTION_PAYLOADS[reading.state])
                        is_faint = reading.state == "motion" and not reading.witnesses
                        confirmed = MOTION_PAYLOADS["quiet" if is_faint else reading.state]
                        self._send(self._topics.confirmed(id), confirmed)
                self._zone_readings = controller.zone_readings
        while self._events:
            self.broker.publish_event(json.dumps(self._events.pop(0)))

    @property
    def is_behind(self) -> bool:
        return self._greetings != self.broker.greetings

    def show_all(
        self,
        controller: AlarmController,
        registry: SensorRegistry,
        problems: Sequence[str],
        pin_set: bool,
        now_s: float,
    ) -> None:
        if not self.broker.is_connected:
            return
        if self.is_behind:
            self._greetings = self.broker.greetings
            self._sent, self._zone_readings, self._described, self._subjects = {}, {}, None, ()
        if self._described != (registry.revision, pin_set):
            self._described = registry.revision, pin_set
            self._describe(registry, pin_set)
        self.show(controller)
        for zone in registry.zones:
            occupancy = zone_occupancy(zone, registry.sensors, now_s)
            rate = self._breathing[zone.id].payload(occupancy.breaths_per_min, now_s)
            self._send(self._topics.occupancy(zone.id), OCCUPANCY_PAYLOADS[occupancy.state])
            self._send(self._topics.breathing(zone.id), rate)
        for name, kind in self._labels:
            answer = registry.answer(name, kind)
            fields = answer.model_dump() if answer else {"label": None}
            self._send(self._topics.answer(registry.id_of(name), kind), json.dumps(fields))
        for name, sensor in registry.sensors.items():
            id = registry.id_of(name)
            self._send(self._topics.link(id), self._links[id].payload(sensor, now_s))
            self._send(self._topics.sensitivity(id), f"{registry.sensitivity(name):g}")
        self._send(self._topics.problem, json.dumps({"problems": problems}))
        self._send(self._topics.status, "online")  # last, so that no stale state shows as live
        if refusal := self._refusal:
            self._refusal = None
            log.warning("refused an MQTT command: %s", refusal)
            self.broker.publish_event(json.dumps({"event_type": "refused", "summary": refusal}))

    def _show_panel(self, controller: AlarmController) -> None:
        details = {
            "by": controller.changed_by,
            "by_name": controller.changed_by_name,
            "left_out": controller.left_out,
        }
        self._send(self._topics.alarm, controller.panel.state)
        self._send(self._topics.alarm_details, json.dumps(details))

    def _describe(self, registry: SensorRegistry, pin_set: bool) -> None:
        self._labels = {
            (name, kind): [cell.label for cell in cells]
            for name in registry.recognising
            for kind in RECOGNITION_KINDS
            if (cells := registry.classes(name, kind))
        }
        self._zone_ids, self._zone_readings = {z.name: z.id for z in registry.zones}, {}
        sensors = {registry.id_of(name): name for name in registry.sensors}
        if (subjects := (self._zone_ids, self._labels, sensors, pin_set)) == self._subjects:
            return  # Each board that takes its name is a revision, and hundreds may start at once.
        self._subjects = subjects
        parts = discovery.components(
            self._config, self._zone_ids, self._labels, registry.id_of, pin_set=pin_set
        )
        parts |= discovery.sensor_components(self._config, sensors, can_tune=self._can_tune)
        self._tunable = {f"{self._topics.sensitivity(id)}/set": n for id, n in sensors.items()}
        if gone := {key: old for key, old in self._entities.items() if key not in parts}:
            # Home Assistant drops an entity that is sent with nothing but its platform.
            farewells = {key: {"platform": platform} for key, (platform, _) in gone.items()}
            self._send_discovery(parts | farewells)
            for _, topic in gone.values():
                self._send(topic, "")
        self._send_discovery(parts)
        entities = {key: [part["platform"], part["state_topic"]] for key, part in parts.items()}
        if entities != self._entities:
            self._entities = entities
            with self._store.together():
                self._store.put("entities", entities)

    def _send_discovery(self, parts: Mapping[str, discovery.Component]) -> None:
        self._send(self._topics.discovery, json.dumps(discovery.device(self._config, parts)))

    def _send(self, topic: str, payload: str) -> None:
        if self._sent.get(topic) != payload:
            self._sent[topic] = payload
            self.broker.publish_state(topic, payload)

    def _refusing(self, carry_out: Callable[[Any], None], message: object) -> None:
        """Only the latest refusal is told, so a flood of bad commands causes no second flood."""
        try:
            carry_out(message)
        except StillroomError as error:
            self._refusal = str(error)

    def _obey(self, payload: bytes) -> None:
        hint = "not a command; send ARM_AWAY, ARM_HOME, ARM_NIGHT or DISARM"
        command = _parse(payload, MqttCommand, hint)
        self._orders.obey(command.action, command.code)

    def _tune(self, message: MQTTMessage) -> None:
        if message.retain or not message.payload:
            return
        if not (sensor := self._tunable.get(message.topic)):
            raise SettingError("a sensitivity came for a sensor that does not exist")
        hint = f"a sensitivity is a number from 0 to {MAX_SENSITIVITY:g}"
        tuning = _parse(bytes(message.payload), MqttTuning, hint)
        self._orders.tune(sensor, tuning.sensitivity, tuning.code)


def _parse(payload: bytes, kind: type[Parsed], hint: str) -> Parsed:
    """JSON, or the bare value of the first field."""
    text = payload[:MAX_COMMAND_BYTES].decode(errors="replace").strip()
    try:
        if text.startswith("{"):
            return kind.model_validate_json(text)
        return kind.model_validate({next(iter(kind.model_fields)): text})
    except ValidationError:
        raise SettingError(hint) from None
