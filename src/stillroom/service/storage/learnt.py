"""What processors have learnt about their rooms, kept across restarts."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from stillroom.errors import ModelError, StillroomError, StoreError
from stillroom.files import write_atomically
from stillroom.methods.contract import Processor
from stillroom.methods.model import Model
from stillroom.npz import read_npz, write_npz
from stillroom.signal.stored import Arrays, nest
from stillroom.store.models import load_model, save_model

log = logging.getLogger(__name__)

AnyProcessor = TypeVar("AnyProcessor", bound=Processor[Any])

LEARNT_VERSION = 1
_ABOUT = "about.json"
_MAX_BYTES = 256 << 20


def learner_key(*names: object) -> str:
    """Names a processor by what it watches, in a form that is safe in a file's name."""
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]


def restored(start: Callable[[], AnyProcessor], learnt: Arrays | None) -> AnyProcessor:
    """A processor that goes on from `learnt`, or a fresh one where that does not fit it."""
    processor = start()
    try:
        if learnt:
            processor.restore(learnt)
    except (StillroomError, KeyError, ValueError):
        return start()
    return processor


class LearntRooms:
    """All of it can be learnt again, so a file that cannot be read is only logged."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "learnt.npz"
        self.saved: dict[str, Arrays] = {}
        """By `learner_key`."""
        try:
            with self._path.open("rb") as file:
                arrays, documents = read_npz(file, _MAX_BYTES)
        except FileNotFoundError:
            return
        except (OSError, StoreError) as error:
            log.warning("%s %s; the rooms will be learnt again", self._path, error)
            return
        if documents.get(_ABOUT) == {"version": LEARNT_VERSION}:
            for name, array in arrays.items():
                key, _, part = name.partition(".")
                self.saved[key] = {**self.saved.get(key, {}), part: array}

    def write(self, learnt: Mapping[str, Arrays]) -> None:
        arrays = {name: a for key, own in learnt.items() for name, a in nest(key, own).items()}
        try:
            with write_atomically(self._path, private=True) as file:
                write_npz(file, arrays, {_ABOUT: {"version": LEARNT_VERSION}})
        except StoreError as error:
            log.warning("%s", error)


class TaughtModels:
    """A model file for each board that has learnt from false alarms."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "models"

    def load(self, key: str, sender: str) -> Model | None:
        """It may have learnt under another address. Without it a sensor only alarms sooner."""
        if not (path := self._folder / f"{key}.model").exists():
            return None
        from stillroom.detect.coherent.site import SiteModel

        try:
            model = SiteModel.from_model(load_model(path)).moved_to(sender).to_model()
        except ModelError as error:
            log.warning("%s", error)
            return None
        return model

    def keep(self, key: str, model: Model | None) -> None:
        path = self._folder / f"{key}.model"
        try:
            if model is None:
                path.unlink(missing_ok=True)
            else:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                save_model(model, path)
        except OSError as error:
            raise StoreError(f"{path}: {error.strerror}") from error
