"""The settings as the set-up screen shows them, which is never with a secret."""

from typing import Any

from pydantic import BaseModel

from stillroom.service.config import AlarmConfig, Config, MqttConfig, ZoneConfig
from stillroom.service.mqtt.broker import Broker
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.sources.transports import SerialPort


class SensorEntryView(BaseModel):
    name: str
    source: str
    sender: str | None
    """The only one that it hears, if the config names one."""
    accepted_on: str | None
    """The sensor on whose source it was accepted, if it has no entry of its own."""


class BrokerView(BaseModel):
    host: str
    port: int | None
    username: str | None
    has_password: bool
    tls: bool
    panel: bool


class SetupView(BaseModel):
    read_only: str | None
    """Why settings cannot be saved, if so."""
    sensors: list[SensorEntryView]
    zones: list[ZoneConfig]
    alarm: AlarmConfig
    mqtt: BrokerView | None
    mqtt_status: str | None
    """Either `connected` or why not; None while there is no broker."""
    alert_kinds: list[str]
    """The scheme of each alert address, in the config's order."""
    heartbeat_every_s: float | None
    free_ports: list[SerialPort]
    """USB serial ports that no sensor reads."""


def config_fields(config: Config, registry: SensorRegistry) -> dict[str, Any]:
    """Those of `SetupView` that the config decides."""
    entries = {name: sensor.setup.entry for name, sensor in registry.sensors.items()}
    return {
        "sensors": [
            SensorEntryView(
                name=name,
                source=entry.source,
                sender=entry.sender if name == entry.name else registry[name].sender,
                accepted_on=None if name == entry.name else entry.name,
            )
            for name, entry in entries.items()
        ],
        "zones": config.zone,
        "alarm": config.alarm,
        "mqtt": config.mqtt and _broker_view(config.mqtt),
        "alert_kinds": [_scheme(url.get_secret_value()) for url in config.notify.urls],
        "heartbeat_every_s": config.heartbeat and config.heartbeat.every_s,
    }


def broker_status(broker: Broker) -> str:
    return broker.error or ("connected" if broker.is_connected else "connecting")


def _broker_view(mqtt: MqttConfig) -> BrokerView:
    shown = mqtt.model_dump(include=set(BrokerView.model_fields))
    return BrokerView(**shown, has_password=bool(mqtt.password))


def _scheme(url: str) -> str:
    scheme, found, _ = url.strip().partition("://")
    return scheme if found and scheme.isalnum() else "address"
