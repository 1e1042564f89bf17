"""The MQTT topics, and how Home Assistant learns what they mean."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.metadata import version
from typing import Any, get_args

from stillroom.methods.contract import MAX_SENSITIVITY
from stillroom.service.alarm.machine import ARM_MODES
from stillroom.service.alerts import AlertKind
from stillroom.service.config import MqttConfig
from stillroom.service.sensors.recognition import RecognitionKind

Component = dict[str, Any]

NO_VALUE = "None"
"""Home Assistant's payload for a state that is not known."""


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """A name as part of a topic or an id. Different names keep different slugs.

    >>> slug("hall"), slug("Hall/#")
    ('hall', 'hall_f7be615f')
    """
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower())
    if plain == name:
        return name
    return f"{plain.strip('_')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Topics:
    def __init__(self, config: MqttConfig) -> None:
        self._root = config.topic
        self.device_id = slug(config.topic)
        self.discovery = f"{config.discovery_prefix}/device/{self.device_id}/config"
        self.birth = config.birth_topic
        self.status = f"{self._root}/status"
        self.alarm = f"{self._root}/alarm"
        self.alarm_details = f"{self._root}/alarm/details"
        self.command = f"{self._root}/alarm/set"
        self.any_sensitivity_command = f"{self._root}/sensor/+/sensitivity/set"
        self.problem = f"{self._root}/problem"
        self.event = f"{self._root}/event"

    def motion(self, zone: str) -> str:
        return f"{self._root}/zone/{slug(zone)}/motion"

    def confirmed(self, zone: str) -> str:
        return f"{self._root}/zone/{slug(zone)}/confirmed"

    def occupancy(self, zone: str) -> str:
        return f"{self._root}/zone/{slug(zone)}/occupancy"

    def breathing(self, zone: str) -> str:
        return f"{self._root}/zone/{slug(zone)}/breathing"

    def link(self, sensor: str) -> str:
        return f"{self._root}/sensor/{slug(sensor)}/link"

    def sensitivity(self, sensor: str) -> str:
        return f"{self._root}/sensor/{slug(sensor)}/sensitivity"

    def answer(self, sensor: str, kind: RecognitionKind) -> str:
        return f"{self._root}/sensor/{slug(sensor)}/{kind}"


def components(
    config: MqttConfig,
    zones: Mapping[str, str],
    classes: Mapping[tuple[str, RecognitionKind], list[str]],
    id_of: Callable[[str], str],
    *,
    pin_set: bool,
) -> dict[str, Component]:
    """Every entity by its key. `classes` holds the labels of each sensor and kind of answer.

    Keys and topics go by the lasting ids that `zones` and `id_of` give, so a rename keeps them.
    """
    topics = Topics(config)
    found: dict[str, Component] = {
        "problem": {
            "platform": "binary_sensor",
            "name": "Problem",
            "device_class": "problem",
            "entity_category": "diagnostic",
            "state_topic": topics.problem,
            "value_template": "{{ 'ON' if value_json.problems else 'OFF' }}",
            "json_attributes_topic": topics.problem,
        },
        "event": {
            "platform": "event",
            "name": "Event",
            "event_types": list(get_args(AlertKind)),
            "state_topic": topics.event,
        },
    }
    if config.panel:
        found["alarm"] = _panel(topics, pin_set)
    for zone, id in zones.items():
        found[f"motion_{slug(id)}"] = _on_off(topics, topics.motion(id), f"{zone} motion")
        found[f"confirmed_{slug(id)}"] = _on_off(topics, topics.confirmed(id), f"{zone} person")
        found[f"occupancy_{slug(id)}"] = _on_off(
            topics, topics.occupancy(id), f"{zone} occupancy", "occupancy"
        )
        found[f"breathing_{slug(id)}"] = {
            "platform": "sensor",
            "name": f"{zone} breathing rate",
            "icon": "mdi:lungs",
            "state_class": "measurement",
            "unit_of_measurement": "breaths/min",
            "state_topic": topics.breathing(id),
        }
    for (sensor, kind), labels in classes.items():
        found[f"{kind}_{slug(id_of(sensor))}"] = {
            "platform": "sensor",
            "name": f"{sensor} {kind}",
            "device_class": "enum",
            "options": labels,
            "state_topic": topics.answer(id_of(sensor), kind),
            "value_template": "{{ value_json.label }}",
            "json_attributes_topic": topics.answer(id_of(sensor), kind),
        }
    return {key: part | {"unique_id": f"{topics.device_id}_{key}"} for key, part in found.items()}


def sensor_components(
    config: MqttConfig, sensors: Mapping[str, str], *, can_tune: bool
) -> dict[str, Component]:
    """The diagnostic and config entities of each sensor. `sensors` holds the name of each id."""
    topics = Topics(config)
    found: dict[str, Component] = {}
    for id, name in sensors.items():
        figure = {
            "platform": "sensor",
            "entity_category": "diagnostic",
            "state_class": "measurement",
            "state_topic": topics.link(id),
        }
        found[f"signal_{slug(id)}"] = figure | {
            "name": f"{name} signal",
            "device_class": "signal_strength",
            "unit_of_measurement": "dBm",
            "value_template": "{{ value_json.rssi_dbm }}",
        }
        found[f"rate_{slug(id)}"] = figure | {
            "name": f"{name} rate",
            "device_class": "frequency",
            "unit_of_measurement": "Hz",
            "value_template": "{{ value_json.rate_hz }}",
        }
        if can_tune:
            found[f"sensitivity_{slug(id)}"] = {
                "platform": "number",
                "name": f"{name} sensitivity",
                "entity_category": "config",
                "min": 0,
                "max": MAX_SENSITIVITY,
                "step": 0.5,
                "state_topic": topics.sensitivity(id),
                "command_topic": f"{topics.sensitivity(id)}/set",
            }
    return {key: part | {"unique_id": f"{topics.device_id}_{key}"} for key, part in found.items()}


def device(config: MqttConfig, parts: Mapping[str, Component]) -> dict[str, Any]:
    topics, release = Topics(config), version("stillroom")
    return {
        "device": {
            "identifiers": [f"stillroom_{topics.device_id}"],
            "name": config.name,
            "model": "Stillroom",
            "sw_version": release,
        },
        "origin": {"name": "Stillroom", "sw_version": release},
        "availability": [{"topic": topics.status}],
        "qos": 1,
        "components": parts,
    }


def _panel(topics: Topics, pin_set: bool) -> Component:
    panel = {
        "platform": "alarm_control_panel",
        "name": "Alarm",
        "state_topic": topics.alarm,
        "json_attributes_topic": topics.alarm_details,
        "command_topic": topics.command,
        "command_template": "{{ {'action': action, 'code': code} | tojson }}",
        "supported_features": [f"arm_{mode}" for mode in ARM_MODES],
        "code_arm_required": False,
        "code_disarm_required": pin_set,
    }
    # Shows a keypad and passes on what was typed, so Home Assistant never holds the PIN.
    return panel | {"code": "REMOTE_CODE"} if pin_set else panel


def _on_off(topics: Topics, topic: str, name: str, device_class: str = "motion") -> Component:
    can_see = {
        "topic": topic,
        "value_template": "{{ 'online' if value in ('ON', 'OFF') else 'offline' }}",
    }
    return {
        "platform": "binary_sensor",
        "name": name,
        "device_class": device_class,
        "state_topic": topic,
        "availability": [{"topic": topics.status}, can_see],
        "availability_mode": "all",
    }
