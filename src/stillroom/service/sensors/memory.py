"""All that boards have learnt, which follows each to a new address and goes when it goes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stillroom.errors import StoreError
from stillroom.methods.contract import Tuning
from stillroom.methods.model import Task
from stillroom.service.sensors.recognition import RunningModel, SensorModels
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.learnt import LearntRooms, TaughtModels, learner_key
from stillroom.service.storage.state import StateStore
from stillroom.signal.stored import Arrays

HANDOVERS = "fingerprint_handovers"


class SensorMemory:
    """Everything in it goes by `Sensor.key`."""

    def __init__(self, data_dir: Path, store: StateStore) -> None:
        self.rooms = LearntRooms(data_dir)
        self.detectors = TaughtModels(data_dir)
        self.recognisers: dict[str, dict[Task, RunningModel]] = {}
        """Those taught on the dashboard."""
        self.handovers: list[tuple[str, str | None]] = store.get(HANDOVERS, [])
        """Fingerprints that are yet to go to another key, or with None to be deleted. They may be
        in use, and the alarm must not wait for them."""
        self._store = store
        self._models: dict[str, SensorModels] = {}
        self._revision = -1

    def new_sensor(
        self, setup: SensorSetup, sender: str | None, tuning: Tuning, now_s: float
    ) -> Sensor:
        """It starts with what its board has learnt."""
        sensor = Sensor(setup, tuning, now_s, sender, self.rooms.saved)
        if setup.can_learn:
            sensor.model = self.detectors.load(sensor.key, sender or "")
        return sensor

    def carry_on(self, sensor: Sensor, setup: SensorSetup) -> None:
        """Under another entry of the config, or the same one read again."""
        if (key := learner_key(setup.entry.lasting_id, sensor.sender)) != sensor.key:
            self.pass_on(sensor, key)
        sensor.setup, sensor.key = setup, key

    def restore_models(self, setups: Sequence[SensorSetup], running: Sequence[SensorSetup]) -> None:
        """Those of the config that are not running already."""
        loaded = {model for setup in running for model in setup.recognisers}
        for model in {model for setup in setups for model in setup.recognisers} - loaded:
            model.restore(self.rooms.saved)

    def models(self, sensors: Mapping[str, Sensor], revision: int) -> Mapping[str, SensorModels]:
        """A model of the config fits one link, so it serves only the sensor of that very name.

        What was taught on the dashboard comes after it, and so has the last word.
        """
        if revision != self._revision:
            self._revision, self._models = revision, {}
            for name, sensor in sensors.items():
                named = sensor.setup.recognisers if name == sensor.setup.entry.name else ()
                if running := (*named, *self.recognisers.get(sensor.key, {}).values()):
                    self._models[name] = SensorModels(*running)
        return self._models

    def note(
        self, sensors: Mapping[str, Sensor], recognising: Mapping[str, SensorModels]
    ) -> dict[str, Arrays]:
        """What all processors know now. A stream that is silent keeps what it knew."""
        keys = {sensor.key for sensor in sensors.values()}
        learnt = {k: own for k, own in self.rooms.saved.items() if k.partition("-")[0] in keys}
        for sensor in sensors.values():
            learnt |= sensor.save()
        for models in recognising.values():
            for model in models.running:
                learnt |= model.save()
        self.rooms.saved.clear()
        self.rooms.saved.update(learnt)
        return learnt

    def pass_on(self, sensor: Sensor, key: str | None) -> None:
        """To the same board under a new key, or with None to nobody."""
        saved = self.rooms.saved
        own = {key: saved.pop(key) for key in list(saved) if key.startswith(sensor.key)}
        recognisers = self.recognisers.pop(sensor.key, {})
        self.handovers.append((sensor.key, key))
        self._store.put(HANDOVERS, self.handovers)
        with suppress(StoreError):  # Without its model a sensor only alarms more readily.
            if key is not None:
                saved |= {k.replace(sensor.key, key): v for k, v in (own | sensor.save()).items()}
                self.recognisers[key] = recognisers
                self.detectors.keep(key, sensor.model)
            self.detectors.keep(sensor.key, None)

    def note_handed_over(self) -> None:
        """The first of `handovers` has been carried out."""
        del self.handovers[0]
        self._store.put(HANDOVERS, self.handovers)
