"""The service's config file."""

import os
import tomllib
import unicodedata
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from stillroom.errors import SettingError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, MAX_SENSITIVITY
from stillroom.service.alarm.machine import ARM_MODES, AlarmState, ArmMode, Delays, Rules

MAX_CONFIG_BYTES = 1 << 20


def _folder(info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return _folder(info) / os.path.expanduser(path)  # noqa: PTH111 - pathlib's can raise


def _one_line(text: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in text):
        raise ValueError("must not hold control characters")
    return unicodedata.normalize("NFC", text)


def _exact_topic(text: str) -> str:
    if "#" in text or "+" in text:
        raise ValueError("must be one topic, with no # or +")
    _one_line(text)
    return text


def _host(text: str) -> str:
    if "/" in text or "@" in text or text.count(":") == 1:
        raise ValueError("give only a name or an address here, with no scheme, login or port")
    text.encode("idna")  # sockets fail on a name that fails this
    return text


def _web_address(url: SecretStr) -> SecretStr:
    address = HttpUrl(url.get_secret_value())
    if address.username:
        raise ValueError("must not hold a login")
    return SecretStr(str(address))


def _lower_case(text: object) -> object:
    return text.strip().lower() if isinstance(text, str) else text


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=64),
    AfterValidator(_one_line),
]
Sender = Annotated[Name, BeforeValidator(_lower_case)]
Host = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_host)]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Seconds = Annotated[float, Field(ge=0, le=86_400, strict=True)]
Sensitivity = Annotated[float, Field(ge=0, le=MAX_SENSITIVITY, strict=True)]
Port = Annotated[int, Field(ge=1, le=65_535, strict=True)]
Topic = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$")]
ForeignTopic = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=256),
    AfterValidator(_exact_topic),
]
Payloads = Annotated[
    tuple[Annotated[Name, BeforeValidator(_lower_case)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class ConfigSection(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key.lower(), cls.model_fields, n=1)
                known = ", ".join(cls.model_fields)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {known}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


class WebConfig(ConfigSection):
    host: Host = "127.0.0.1"
    port: Port = 8750


class ModeConfig(ConfigSection):
    exit_delay_s: Seconds | None = None
    entry_delay_s: Seconds | None = None


class AlarmConfig(ConfigSection):
    exit_delay_s: Seconds = 60.0
    entry_delay_s: Seconds = 30.0
    trigger_s: Seconds = 1800.0
    tamper_triggers: bool = False
    away: ModeConfig = ModeConfig()
    home: ModeConfig = ModeConfig()
    night: ModeConfig = ModeConfig()

    def delays(self, mode: ArmMode) -> Delays:
        own: ModeConfig = getattr(self, mode)
        return Delays(
            self.exit_delay_s if own.exit_delay_s is None else own.exit_delay_s,
            self.entry_delay_s if own.entry_delay_s is None else own.entry_delay_s,
        )


class NamedSection(ConfigSection):
    name: Name
    id: Name | None = None
    """The name that it had first, if it was renamed."""

    @property
    def lasting_id(self) -> str:
        """Its history, what it has learnt and its Home Assistant entities go by this."""
        return self.id or self.name


class SensorConfig(NamedSection):
    source: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    sender: Sender | None = None
    sensitivity: Sensitivity = DEFAULT_SENSITIVITY
    accepted_sensitivity: dict[str, Sensitivity] = {}
    """By name, of the further sensors that were accepted on its source, where theirs differs."""
    method: str | None = None
    model: ConfigPath | None = None
    activity_model: ConfigPath | None = None
    location_model: ConfigPath | None = None

    def sensitivity_of(self, name: str | None) -> float:
        return self.accepted_sensitivity.get(name or "", self.sensitivity)


class ZoneConfig(NamedSection):
    sensors: tuple[Name, ...] = Field(min_length=1)
    modes: tuple[Annotated[ArmMode, BeforeValidator(_lower_case)], ...] = ARM_MODES
    agree: int = Field(default=1, ge=1, strict=True)
    agree_within_s: Seconds = 10.0
    instant: bool = False
    nobody_sleeps: bool = False


class MqttConfig(ConfigSection):
    host: Host
    port: Port | None = None
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: ConfigPath | None = None
    name: Name = "Stillroom"
    topic: Topic = "stillroom"
    discovery_prefix: Topic = "homeassistant"
    birth_topic: Topic = "homeassistant/status"
    panel: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ca_file and not self.tls:
            raise ValueError("ca_file needs tls = true")
        if self.password and not self.username:
            raise ValueError("password needs a username")
        return self


class FollowConfig(ConfigSection):
    """Another alarm panel, which is in charge. The defaults are Alarmo's."""

    name: Name = "Alarmo"
    topic: ForeignTopic = "alarmo/state"
    availability_topic: ForeignTopic = "homeassistant/status"
    alerts: bool = False
    disarmed: Payloads = ("disarmed",)
    arming: Payloads = ("arming",)
    armed_away: Payloads = ("armed_away", "armed_vacation")
    armed_home: Payloads = ("armed_home", "armed_custom_bypass")
    armed_night: Payloads = ("armed_night",)
    pending: Payloads = ("pending",)
    triggered: Payloads = ("triggered",)

    def state_of(self, payload: str) -> AlarmState | None:
        """A payload that the owner has listed wins over the same one among the defaults."""
        states = sorted(AlarmState, key=lambda state: state not in self.model_fields_set)
        return next((s for s in states if _lower_case(payload) in getattr(self, s)), None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set.intersection(AlarmState)
        if payload := _repeated([each for state in given for each in set(getattr(self, state))]):
            raise ValueError(f"the payload {payload!r} is listed for two states")
        if self.topic == self.availability_topic:
            raise ValueError("topic and availability_topic must differ")
        return self


class NotifyConfig(ConfigSection):
    urls: tuple[SecretStr, ...] = ()


class HeartbeatConfig(ConfigSection):
    url: Annotated[SecretStr, AfterValidator(_web_address)]
    every_s: float = Field(default=60.0, ge=1, le=86_400, strict=True)


class LimitsConfig(ConfigSection):
    clips_mb: float = Field(default=500.0, ge=0, strict=True)
    senders: int = Field(default=1024, ge=1, strict=True)


class Config(ConfigSection):
    data_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    web: WebConfig = WebConfig()
    alarm: AlarmConfig = AlarmConfig()
    sensor: tuple[SensorConfig, ...] = ()
    zone: tuple[ZoneConfig, ...] = ()
    mqtt: MqttConfig | None = None
    follow: FollowConfig | None = None
    notify: NotifyConfig = NotifyConfig()
    heartbeat: HeartbeatConfig | None = None
    limits: LimitsConfig = LimitsConfig()
    _folder: Path = PrivateAttr(Path())
    _path: Path | None = PrivateAttr(None)
    _text: str = PrivateAttr("")

    @property
    def path(self) -> Path | None:
        """The file that it was read from, if any."""
        return self._path

    @property
    def text(self) -> str:
        """That file, as it was read."""
        return self._text

    @property
    def folder(self) -> Path:
        """Where the relative paths of sources start."""
        return self._folder

    @property
    def rules(self) -> Rules:
        return Rules(
            delays={mode: self.alarm.delays(mode) for mode in ARM_MODES},
            trigger_s=self.alarm.trigger_s,
            zones={
                mode: frozenset(zone.name for zone in self.zone if mode in zone.modes)
                for mode in ARM_MODES
            },
        )

    @model_validator(mode="after")
    def _note_folder(self, info: ValidationInfo) -> Self:
        self._folder = _folder(info)
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        sensors = [sensor.name for sensor in self.sensor]
        if name := _repeated(sensors):
            raise ValueError(f"two sensors are named {name!r}")
        if pair := _repeated([(sensor.source, sensor.sender) for sensor in self.sensor]):
            raise ValueError(f"sensors on the source {pair[0]!r} each need a sender of their own")
        for zone in self.zone:
            for name in zone.sensors:
                if name not in sensors:
                    raise ValueError(f"zone {zone.name!r} lists {name!r}, which is no sensor")
        zoned = {name for zone in self.zone for name in zone.sensors}
        # A sensor outside every zone is a zone by itself, under its own name.
        zones = [zone.name for zone in self.zone] + [name for name in sensors if name not in zoned]
        if name := _repeated(zones):
            raise ValueError(f"the zone name {name!r} is taken by another zone or a sensor")
        alone = [sensor for sensor in self.sensor if sensor.name not in zoned]
        for named in (self.sensor, (*self.zone, *alone)):
            if id := _repeated([each.lasting_id for each in named]):
                raise ValueError(f"{id!r} is the id, or first name, of two sensors or zones")
        return self


def load_config(path: Path) -> Config:
    """Read and check a config file. Paths in it are relative to its folder."""
    return parse_config(read_config_text(path), path)


def read_config_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise SettingError(f"{path}: a config file is at most 1 MB")
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        raise SettingError(f"{path}: no such file; `stillroom init` writes one") from None
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def parse_config(text: str, path: Path, *, names_file: bool = True) -> Config:
    """Check `text` as the config at `path`, which an error names unless told otherwise."""
    place = f"{path}: " if names_file else ""
    try:
        values = tomllib.loads(text)
        config = Config.model_validate(values, context={"folder": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{place}not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingError(f"{place}{_first_fault(error)}") from None
    config._path, config._text = path.absolute(), text
    return config


def _repeated(items: list[Any]) -> Any:
    return next((item for item, count in Counter(items).items() if count > 1), None)


def _first_fault(error: ValidationError) -> str:
    """Names the key but never its value, which may be a password."""
    fault = error.errors()[0]
    place = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]
    ).removeprefix(".")
    plain = {
        "missing": "is missing",
        "too_short": "needs at least one entry",
        "model_type": "must be a table",
        "tuple_type": f"must be written [[{place}]]"
        if place in ("sensor", "zone")
        else "must be a list in [square brackets]",
    }
    message = plain.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
