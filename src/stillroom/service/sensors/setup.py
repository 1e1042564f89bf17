"""What one `[[sensor]]` entry asks for, loaded and checked before the service starts."""

from pathlib import Path

from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Detector
from stillroom.errors import ModelError, SettingError, StillroomError
from stillroom.methods.contract import Tuning
from stillroom.methods.model import Model, Task
from stillroom.methods.registry import default_method
from stillroom.service.config import SensorConfig
from stillroom.service.sensors.recognition import SensorModels
from stillroom.store.models import load_model


class SensorSetup:
    def __init__(self, entry: SensorConfig, source: str) -> None:
        self.entry = entry
        self.source = source
        """The name of the first sensor on its source."""
        try:
            self._model = _load(entry.model, "intrusion")
            self.recognisers = SensorModels(
                _load(entry.activity_model, "activity"), _load(entry.location_model, "location")
            )
            self.threshold = self.new_detector(Tuning("away", entry.sensitivity)).threshold
        except StillroomError as error:
            raise SettingError(f"sensor {entry.name!r}: {error}") from error
        self.method = (
            self._model.method if self._model else entry.method or default_method("intrusion")
        )
        self.can_learn = self._model is None and self.method == default_method("intrusion")
        """From false alarms, while it runs."""

    def new_detector(self, tuning: Tuning, taught: Model | None = None) -> Detector:
        return new_detector(self.entry.method, model=self._model or taught, **vars(tuning))


def _load(path: Path | None, task: Task) -> Model | None:
    if path is None:
        return None
    model = load_model(path)
    if model.task != task:
        raise ModelError(f"{path} is a model for {model.task}, not for {task}")
    return model
