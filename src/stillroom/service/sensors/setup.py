"""What one `[[sensor]]` entry asks for, loaded and checked before it is put to work."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path

from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Detector
from stillroom.errors import ModelError, SettingError, StillroomError
from stillroom.methods.contract import Tuning
from stillroom.methods.model import Model, Task
from stillroom.methods.registry import default_method
from stillroom.service.config import Config, SensorConfig
from stillroom.service.sensors.recognition import RunningModel
from stillroom.service.sensors.rehearsal import rehearse_detector
from stillroom.sources import Source, open_source
from stillroom.store.models import load_model


class SensorSetup:
    def __init__(self, entry: SensorConfig, source: str) -> None:
        self.entry = entry
        self.source = source
        """The name of the first sensor on its source."""
        try:
            self._model = _load(entry.model, "intrusion")
            models = (
                _load(entry.activity_model, "activity"),
                _load(entry.location_model, "location"),
            )
            self.recognisers = [RunningModel(model) for model in models if model]
            self.threshold = self.new_detector(Tuning("away", entry.sensitivity)).threshold
        except StillroomError as error:
            raise SettingError(f"sensor {entry.name!r}: {error}") from error
        self.method = (
            self._model.method if self._model else entry.method or default_method("intrusion")
        )
        self.can_learn = self._model is None and self.method == default_method("intrusion")
        """From false alarms, while it runs."""
        if self.method != default_method("intrusion"):  # which `warm_up` has compiled
            rehearse_detector(self.new_detector(Tuning()))

    def new_detector(self, tuning: Tuning, taught: Model | None = None) -> Detector:
        return new_detector(self.entry.method, model=self._model or taught, **vars(tuning))

    def detects_like(self, other: "SensorSetup") -> bool:
        return (self.entry.method, self.entry.model) == (other.entry.method, other.entry.model)


def prepare_sensors(
    config: Config,
    replacements: Mapping[str, Source] | None = None,
    running: Sequence[SensorSetup] = (),
) -> tuple[list[SensorSetup], dict[str, Source]]:
    """Sensors with the same source share it, under the name of the first. Nothing is opened.

    An entry that is `running` with the same models keeps them, with all that they have learnt.
    """
    by_url: dict[str, list[SensorConfig]] = {}
    for entry in config.sensor:
        by_url.setdefault(entry.source, []).append(entry)
    loaded = {_what_it_loads(setup.entry): setup for setup in running}
    setups = []
    for entry in config.sensor:
        source = by_url[entry.source][0].name
        setup = copy(loaded.get(_what_it_loads(entry))) or SensorSetup(entry, source)
        setup.entry, setup.source = entry, source
        setups.append(setup)
    return setups, {
        entries[0].name: (replacements or {}).get(entries[0].name) or _open(entries[0], config)
        for entries in by_url.values()
    }


def listed_senders(config: Config, url: str) -> list[str]:
    """The only ones that the source need hear. None are listed if it is open to all."""
    senders = [entry.sender for entry in config.sensor if entry.source == url]
    return [] if None in senders else [sender for sender in senders if sender]


def _what_it_loads(entry: SensorConfig) -> tuple[object, ...]:
    models = entry.model, entry.activity_model, entry.location_model
    return entry.lasting_id, entry.source, entry.method, *models


def _open(entry: SensorConfig, config: Config) -> Source:
    try:
        senders = listed_senders(config, entry.source)
        return open_source(entry.source, senders=senders, base_dir=config.folder)
    except SettingError as error:
        raise SettingError(f"sensor {entry.name!r}: {error}") from error


def _load(path: Path | None, task: Task) -> Model | None:
    if path is None:
        return None
    model = load_model(path)
    if model.task != task:
        raise ModelError(f"{path} is a model for {model.task}, not for {task}")
    return model
