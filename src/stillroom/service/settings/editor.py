"""Keeps the running service and its config file the same, whichever of them is changed."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from stillroom.errors import SettingError, StillroomError
from stillroom.files import write_atomically
from stillroom.service.alarm_system import AlarmSystem
from stillroom.service.config import Config, parse_config, read_config_text
from stillroom.service.errors import ConfigFileError
from stillroom.service.mqtt.broker import Broker
from stillroom.service.notify.notifier import load_recipients
from stillroom.service.sensors.setup import prepare_sensors
from stillroom.service.settings.document import ConfigDocument
from stillroom.service.settings.edits import ConfigEdit
from stillroom.service.storage.state import StateStore

log = logging.getLogger(__name__)

START_ONLY_KEYS = ("data_dir", "web")
STORED_SENSITIVITIES = "sensitivities"
"""Version 1 kept those set on the page in its state, each with the config's value at the time."""


class SettingsEditor:
    """Any thread may call it, but not with the system's lock. What is refused changes nothing.

    `follow` is given each config that has come into force, outside that lock.
    """

    def __init__(
        self,
        config: Config,
        system: AlarmSystem,
        store: StateStore,
        follow: Callable[[Config], None],
    ) -> None:
        self.config = config
        self.lock = threading.RLock()
        self._system, self._store, self._follow = system, store, follow
        self._text = self._seen_text = config.text
        """The file as it was when last applied, and when last looked at."""
        self._refused_text: str | None = None
        self._needs_restart: list[str] = []
        self._move_stored_sensitivities()

    @property
    def refusal(self) -> str | None:
        """Why nothing can be saved, if so."""
        if (path := self.config.path) is None:
            return "this service was started without a config file, so its settings are fixed"
        real = Path(os.path.realpath(path))
        # Root may write anything, but a file without a write bit is meant to stay as it is.
        is_locked = real.exists() and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK))
        if is_locked or not os.access(real.parent, os.W_OK):
            return f"{path} or its folder is read-only, so settings cannot be changed from here"
        return None

    def edit(
        self,
        change: Callable[[ConfigEdit], None],
        code: str | None,
        weakens: Callable[[], bool] = lambda: True,
        by: str = "web",
    ) -> None:
        """Check, save and apply a change, on top of whatever was written by hand."""
        with self.lock:
            if refusal := self.refusal:
                raise ConfigFileError(refusal)
            try:
                before = read_config_text(self._path)
                edit = self._open(before)
            except SettingError as error:
                raise ConfigFileError(f"mend the config file first: {error}") from None
            change(edit)
            after = edit.document.text()

            def save() -> None:
                with write_atomically(self._path) as file:
                    file.write(after.encode())
                    if read_config_text(self._path) != before:
                        raise ConfigFileError("the config file was edited just now; try again")
                if self._store.get(STORED_SENSITIVITIES):
                    self._store.put(STORED_SENSITIVITIES, {})

            is_hand_edited = before != self._text
            self._apply(
                after,
                lambda carry_out: self._system.gate.change(
                    carry_out, lambda: is_hand_edited or weakens(), code, by
                ),
                save,
            )
            self._text = after
            self._report(None)

    def set_sensitivity(self, name: str, value: float, code: str | None, by: str = "web") -> None:
        registry = self._system.registry
        self.edit(
            lambda edit: edit.set_sensitivities({name: value}),
            code,
            lambda: value < registry.sensitivity(name),
            by,
        )

    def forget_sensor(self, name: str, code: str | None) -> None:
        """An accepted sensor goes, with its sensitivity. A configured name is free again."""
        with self.lock:
            if any(name in each.accepted_sensitivity for each in self.config.sensor):
                self.edit(lambda edit: edit.forget_sensitivity(name), code)
            self._system.gate.change_sensors(partial(self._system.registry.forget, name), code)

    def replace_board(self, name: str, sender: str, code: str | None) -> None:
        """Where the config names the old board, it names the new one."""
        registry, admission = self._system.registry, self._system.admission
        with self.lock:
            with self._system.lock:
                [new] = admission.listed(registry[name].setup.source, sender)
                old, is_tied = registry[name], admission.is_tied_to_another(name, new)
            if is_tied:
                self.edit(lambda edit: edit.change_sensor(name, {"sender": sender}), code)
                with self._system.lock:
                    registry.memory.pass_on(old, None)
            else:
                self._system.gate.change_sensors(
                    partial(admission.replace_board, name, sender), code
                )

    def remove_sensor(self, name: str, code: str | None) -> None:
        with self.lock:
            if any(name == entry.name for entry in self.config.sensor):
                self.edit(lambda edit: edit.remove_sensor(name), code)
            else:
                self.forget_sensor(name, code)

    def look_at_file(self) -> None:
        """Apply an edit by hand once it has stood for two looks, since a save takes a moment."""
        with self.lock:
            if self.config.path is None:
                return
            try:
                text = read_config_text(self._path)
                is_settled, self._seen_text = text == self._seen_text, text
                if text == self._text:
                    self._refused_text = None
                    self._report(None)
                elif is_settled and text != self._refused_text:
                    self._take_hand_edit(text)
            except StillroomError as error:
                self._report(f"the config file is not applied: {error}")

    @property
    def _path(self) -> Path:
        return self.config.path or Path()

    def _take_hand_edit(self, text: str) -> None:
        def if_disarmed(carry_out: Callable[[], None]) -> None:
            with self._system.lock:
                if self._system.controller.panel.mode:
                    raise ConfigFileError("it was edited while armed, and applies once disarmed")
                carry_out()

        try:
            edited = self._open(text).document.text()
            if_disarmed(lambda: None)  # before any model is loaded for nothing
            self._apply(edited, if_disarmed)
        except SettingError:
            self._refused_text = text
            raise
        log.info("applied the edited %s", self._path)
        self._text = text
        self._report(None)

    def _open(self, text: str) -> ConfigEdit:
        """The text, with any sensitivities that only the state holds."""
        config = self.config if text == self.config.text else parse_config(text, self._path)
        names = {(new.lasting_id, new.source): new.name for new in config.sensor}
        renamed = {
            old.name: name
            for old in self.config.sensor
            if (name := names.get((old.lasting_id, old.source)))
        }
        with self._system.lock:
            accepted = {
                name: (renamed[entry], sensor.sender or "")
                for name, sensor in self._system.registry.sensors.items()
                if name != (entry := sensor.setup.entry.name) and entry in renamed
            }
        edit = ConfigEdit(ConfigDocument(text), config, accepted)
        if chosen := _still_chosen(self._store.get(STORED_SENSITIVITIES, {}), edit):
            edit.set_sensitivities(chosen)
            text = edit.document.text()
            edit = ConfigEdit(ConfigDocument(text), parse_config(text, self._path), accepted)
        return edit

    def _apply(
        self,
        text: str,
        permit: Callable[[Callable[[], None]], None],
        save: Callable[[], None] = lambda: None,
    ) -> None:
        """All that can fail or is slow comes first, outside the system's lock."""
        system, old = self._system, self.config
        written = parse_config(text, self._path, names_file=False)
        config = written.model_copy(update={key: getattr(old, key) for key in START_ONLY_KEYS})
        running = {entry.source: system.sources.get(entry.name) for entry in old.sensor[::-1]}
        kept = {each.name: source for each in config.sensor if (source := running.get(each.source))}
        setups, sources = prepare_sensors(config, kept, system.registry.setups)
        recipients = load_recipients(config.notify.urls) if config.notify != old.notify else None
        if config.mqtt and config.mqtt != old.mqtt:
            Broker(config.mqtt, lambda _: None)  # refuses a certificate file that it cannot use

        def carry_out() -> None:
            save()
            self.config = config
            system.reconfigure(config, setups, sources)
            if recipients is not None:
                system.notifier.use_recipients(recipients)
            self._store.commit()

        is_renaming = {each.name for each in old.sensor} != {each.name for each in config.sensor}
        with system.clips_lock if is_renaming else nullcontext():
            permit(carry_out)
        self._needs_restart = [k for k in START_ONLY_KEYS if getattr(written, k) != getattr(old, k)]
        self._follow(config)

    def _move_stored_sensitivities(self) -> None:
        """Where the file cannot take them, they stay in the state and in force."""
        if self.config.path is None or not self._store.get(STORED_SENSITIVITIES):
            return
        try:
            self.edit(lambda edit: None, None, lambda: False)
        except StillroomError as error:
            self._apply(self._open(self._text).document.text(), self._unasked)
            log.warning("sensitivities set on the dashboard stay in the state: %s", error)

    def _unasked(self, carry_out: Callable[[], None]) -> None:
        self._system.gate.change(carry_out, lambda: False, None, "start")

    def _report(self, problem: str | None) -> None:
        waiting = " and ".join(self._needs_restart)
        restart = f"the config's {waiting} changed, which takes a restart" if waiting else None
        self._system.config_problem = problem or restart


def _still_chosen(stored: Mapping[str, list[float]], edit: ConfigEdit) -> dict[str, float]:
    """A choice on the page lapsed when the config's value was changed after it."""
    configured = {entry.name: entry.sensitivity for entry in edit.config.sensor}
    return {
        name: chosen
        for name, (chosen, configured_then) in stored.items()
        if configured.get(edit.accepted.get(name, (name, None))[0]) == configured_then
    }
