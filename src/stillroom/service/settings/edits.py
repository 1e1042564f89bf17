"""What the owner asks for, as changes to the config's text."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from pydantic import SecretStr

from stillroom.errors import SettingError
from stillroom.service.alarm.machine import ARM_MODES
from stillroom.service.config import Config, NamedSection, SensorConfig
from stillroom.service.errors import NotFoundError
from stillroom.service.settings.document import ConfigDocument, Values
from stillroom.service.settings.typed_addresses import check_alert_url, check_source
from stillroom.sources.address import parse_address

Accepted = Mapping[str, tuple[str, str]]
"""The entry and the sender of each sensor that was accepted, and has no entry of its own."""


class ConfigEdit:
    """One request's changes. `config` is what `document` said before them."""

    def __init__(self, document: ConfigDocument, config: Config, accepted: Accepted) -> None:
        self.document, self.config, self.accepted = document, config, accepted

    def add_sensor(self, name: str, source: str, sender: str | None = None) -> None:
        check_source(source, self.config.folder)
        self._check_free(name)
        self._check_port(name, source, sender)
        values = {"name": name, "id": self._new_id(name), "source": source, "sender": sender}
        self.document.add_entry("sensor", values)

    def change_sensor(self, name: str, values: Values) -> None:
        """`values` may hold another `name`, `source` or `sender`."""
        place, entry = self._entry_of(name)
        values = {key: value for key, value in values.items() if value != getattr(entry, key)}
        if "source" in values:
            check_source(values["source"], self.config.folder)
            self._check_port(name, values["source"], values.get("sender", entry.sender))
        if "name" in values:
            self._check_free(values["name"])
            values["id"] = None if values["name"] == entry.lasting_id else entry.lasting_id
        if name in self.accepted:
            self._give_entries([name], values)
            return
        kept = self._accepted_on(name) if {"source", "sender"} & values.keys() else []
        self.document.set_entry("sensor", place, values)
        self._give_entries(kept)
        self._swap_in_zones(name, [values.get("name", name), *kept])

    def remove_sensor(self, name: str) -> None:
        """Those that were accepted on its source stay."""
        place, _ = self._entry_of(name)
        kept = self._accepted_on(name)
        self._give_entries(kept)
        self.document.drop_entry("sensor", place)
        self._swap_in_zones(name, kept)

    def set_sensitivities(self, chosen: Mapping[str, float]) -> None:
        """Each is for one sensor alone, not for those that were accepted on its source."""
        places = {self._entry_of(name)[0] for name in chosen}
        for place in places:
            entry = self.config.sensor[place]
            own = chosen.get(entry.name, entry.sensitivity)
            others = {
                name: value
                for name in self._accepted_on(entry.name)
                if (value := chosen.get(name, entry.sensitivity_of(name))) != own
            }
            values: dict[str, Any] = {"accepted_sensitivity": others or None}
            if own != entry.sensitivity:
                values["sensitivity"] = own
            self.document.set_entry("sensor", place, values)

    def forget_sensitivity(self, name: str) -> None:
        for place, entry in enumerate(self.config.sensor):
            left = {n: value for n, value in entry.accepted_sensitivity.items() if n != name}
            self.document.set_entry("sensor", place, {"accepted_sensitivity": left or None})

    def add_zone(self, values: Values) -> None:
        named = {"name": values["name"], "id": self._new_id(values["name"])}
        _check_agree(values.get("agree"), len(set(values["sensors"])))
        self._give_entries(self._tied_to(values["sensors"]))
        self.document.add_entry("zone", named | dict(values))

    def change_zone(self, name: str, values: Values) -> None:
        place = self._zone_place(name)
        zone = self.config.zone[place]
        before = zone.model_dump(mode="json")
        values = {key: value for key, value in values.items() if value != before[key]}
        if "name" in values:
            values["id"] = None if values["name"] == zone.lasting_id else zone.lasting_id
        if "sensors" in values:
            _check_agree(values.get("agree", zone.agree), len(set(values["sensors"])))
        else:
            _check_agree(values.get("agree"), len({*zone.sensors, *self._tied_to(zone.sensors)}))
        self._give_entries(self._tied_to(values.get("sensors", ())))
        self.document.set_entry("zone", place, values)

    def remove_zone(self, name: str) -> None:
        self.document.drop_entry("zone", self._zone_place(name))

    def set_delays(self, values: Values) -> None:
        self.document.set("alarm", {k: v for k, v in values.items() if k not in ARM_MODES})
        for mode in ARM_MODES:
            self.document.set(f"alarm.{mode}", values.get(mode, {}))

    def set_broker(self, values: Values) -> None:
        """A password that is left out stays, but is not sent anywhere new."""
        old = self.config.mqtt
        if old and old.password and "password" not in values:
            if not values.get("username", old.username):
                values = {**values, "password": None}
            elif any(values.get(k, v) != v for k, v in old if k in ("host", "port", "tls")):
                raise SettingError("the broker's address has changed, so type its password again")
        self.document.set("mqtt", values)

    def add_alert_url(self, url: str) -> None:
        check_alert_url(url)
        if url in (urls := _texts(self.config.notify.urls)):
            raise SettingError("alerts already go to this address")
        self.document.set("notify", {"urls": [*urls, url]})

    def remove_alert_url(self, number: int) -> None:
        urls = _texts(self.config.notify.urls)
        if not 1 <= number <= len(urls):
            raise NotFoundError(f"there is no alert address {number}")
        self.document.set("notify", {"urls": urls[: number - 1] + urls[number:]})

    def _entry_of(self, name: str) -> tuple[int, SensorConfig]:
        """For an accepted sensor, the place of the entry that it came under, and its own values."""
        owner, sender = self.accepted.get(name, (name, None))
        for place, entry in enumerate(self.config.sensor):
            if entry.name == owner:
                own = {"name": name, "id": None, "sender": sender}
                return place, entry if sender is None else entry.model_copy(update=own)
        raise NotFoundError(f"there is no sensor named {name!r}")

    def _zone_place(self, name: str) -> int:
        names = [zone.name for zone in self.config.zone]
        if name not in names:
            raise NotFoundError(f"there is no zone named {name!r}")
        return names.index(name)

    def _accepted_on(self, entry: str) -> list[str]:
        return [name for name, (owner, _) in self.accepted.items() if owner == entry]

    def _tied_to(self, members: Iterable[str]) -> list[str]:
        """Accepted sensors go where their entry goes, so to be chosen one by one each needs one."""
        owners = {self.accepted.get(name, (name, None))[0] for name in members}
        return [name for name, (owner, _) in self.accepted.items() if owner in owners]

    def _give_entries(self, names: list[str], values: Values | None = None) -> None:
        """Accepted sensors get entries of their own, and keep their settings and their zones."""
        joining: dict[str, list[str]] = {}
        for name in names:
            place, entry = self._entry_of(name)
            owner = self.config.sensor[place]
            own = {
                "name": name,
                "source": entry.source,
                "sender": entry.sender,
                "sensitivity": owner.sensitivity_of(name),
                "method": entry.method,
                "model": entry.model and str(entry.model),
            } | dict(values or {})
            self.document.add_entry("sensor", own)
            left = {n: v for n, v in owner.accepted_sensitivity.items() if n not in names}
            self.document.set_entry("sensor", place, {"accepted_sensitivity": left or None})
            joining.setdefault(owner.name, []).append(str(own["name"]))
        for place, zone in enumerate(self.config.zone):
            if more := [name for owner in zone.sensors for name in joining.get(owner, ())]:
                self.document.set_entry("zone", place, {"sensors": [*zone.sensors, *more]})

    def _swap_in_zones(self, name: str, others: list[str]) -> None:
        """A zone that is left with no sensor goes. One with too few to agree needs fewer."""
        for place, zone in reversed(list(enumerate(self.config.zone))):
            members = [new for old in zone.sensors for new in (others if old == name else [old])]
            if members:
                left = len({*members, *self._tied_to(members)})
                fewer = {"agree": left} if name in zone.sensors and left < zone.agree else {}
                self.document.set_entry("zone", place, {"sensors": members, **fewer})
            else:
                self.document.drop_entry("zone", place)

    def _check_free(self, name: str) -> None:
        if name in self.accepted or any(name == entry.name for entry in self.config.sensor):
            raise SettingError(f"there is already a sensor named {name!r}")

    def _check_port(self, name: str, url: str, sender: str | None) -> None:
        """A port is opened once. Of two spellings, either might get it at the next start."""
        address = parse_address(url, self.config.folder)
        for entry in self.config.sensor:
            if entry.name == name and not self._accepted_on(name):
                continue
            if entry.source == url and not (entry.sender or sender):
                raise SettingError(
                    f"{entry.name!r} already reads {url}. A further board there needs no source of"
                    " its own: once it sends, name it under New senders"
                )
            is_same = address.is_same_port(parse_address(entry.source, self.config.folder))
            if is_same and entry.source != url:
                raise SettingError(
                    f"that port is already read, as {entry.source} by {entry.name!r}"
                )

    def _new_id(self, name: str) -> str | None:
        """Needed only for a name that another has had before."""
        named: list[NamedSection] = [*self.config.sensor, *self.config.zone]
        taken = {each.id for each in named}
        if name not in taken:
            return None
        taken |= {each.name for each in named}
        return next(id for number in count(2) if (id := f"{name[:56]}_{number}") not in taken)


def _check_agree(agree: int | None, sensors: int) -> None:
    """A config file may ask for more, since its boards may be yet to come; see `Zone.judge`."""
    if agree and agree > sensors > 0:
        raise SettingError(f"{agree} sensors cannot agree in a zone that has {sensors}")


def _texts(secrets: Iterable[SecretStr]) -> list[str]:
    return [secret.get_secret_value() for secret in secrets]
