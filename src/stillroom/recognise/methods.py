"""What the methods for actions and positions share, and how they are trained."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import Field

from stillroom.capture import Capture
from stillroom.errors import CaptureError, LabelError, ModelError, SettingError
from stillroom.methods.contract import Answer, Method, Tuning
from stillroom.methods.examples import Example, take_names
from stillroom.methods.model import Fitted, Model, Task
from stillroom.methods.registry import find_method
from stillroom.methods.settings import Settings
from stillroom.recognise.fitting.classifier import FEATURE_VERSION, WindowClassifier
from stillroom.recognise.fitting.training_windows import TrainingWindows, choose_window
from stillroom.recognise.inputs.frames import Frames
from stillroom.recognise.inputs.motion import MotionLevels
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.recognise.recogniser import Recogniser
from stillroom.recognise.timeline import Timeline
from stillroom.recognise.tracking.drift import profile_of
from stillroom.signal.stored import Arrays, Floats, nest

MAX_CLASSES = 200
CONFUSED_CELLS = "confused_cells"
"""In the summary of a model with positions: the pairs of cells to visit again, neediest first."""


class RecognitionSettings(Settings):
    window_packets: int | None = Field(None, ge=1, le=10_000)
    """Packets per window; by default from the lengths of the examples."""
    packets: int | None = Field(None, ge=1)
    """Train on only the first so many packets of each example."""
    subcarriers: int | None = Field(None, ge=1, le=256)
    """Keep only so many evenly spaced tones."""
    anchor: str = "empty"
    """The class whose drift is followed on a stream, if there is one of that name."""


OwnRecognitionSettings = TypeVar("OwnRecognitionSettings", bound=RecognitionSettings)


class RecognitionMethod(Method[OwnRecognitionSettings]):
    """A method for actions and positions: it learns from windows, and gives a classifier of them.

    Choosing radios, cutting windows, following drift and finding actions in a stream are shared.
    """

    tasks = ("activity", "location")
    settings_type: type[OwnRecognitionSettings] = cast(Any, RecognitionSettings)
    position_window_packets: int | None = None

    @abstractmethod
    def learn(self, training: TrainingWindows, settings: OwnRecognitionSettings) -> Fitted:
        """The arrays that `classifier` needs."""

    @abstractmethod
    def classifier(self, arrays: Arrays, window_packets: int) -> WindowClassifier:
        """A function from windows to their `ClassScores`."""

    def fit(
        self, task: Task, examples: Sequence[Example], settings: OwnRecognitionSettings
    ) -> Model:
        return train(task, examples, self, settings.model_dump(exclude_unset=True))

    def start(self, model: Model | None, tuning: Tuning) -> Timeline:
        if model is None:
            raise ModelError(f"{self.name} needs a model")
        return Timeline(model, method=self)

    def classify(self, model: Model, clips: Iterable[Sequence[Capture]]) -> Iterator[Answer]:
        return map(Recogniser(model, self).classify, clips)


def train(
    task: Task,
    examples: Sequence[Example],
    method: str | RecognitionMethod[Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """Learn actions or positions. Actions that come with coordinates teach both."""
    found = find_method(method, task)
    if not isinstance(found, RecognitionMethod):
        raise SettingError(f"{found.name} is no recogniser; train it with stillroom.train")
    chosen = found.settings(settings)
    labels = [example.label for example in examples]
    check_classes(labels)
    setup = RadioSetup.learn(examples, tones=chosen.subcarriers)
    clips = [_frames(setup, example)[: chosen.packets] for example in examples]
    heard = {label for label, clip in zip(labels, clips, strict=True) if clip.amplitude.any()}
    if silent := set(labels) - heard:
        raise LabelError(f"every example of {min(silent)!r} holds only zeros; record it again")
    head, fitted = _train_head(found, chosen, examples, clips, labels, task == "location")
    heads, arrays = {"main": head}, nest("main", fitted.arrays)
    summary = dict(fitted.summary)

    placed = [index for index, example in enumerate(examples) if example.place]
    if task == "activity" and len({_cell_name(examples[index]) for index in placed}) > 1:
        heads["place"], places = _train_head(
            found,
            chosen.model_copy(update={"window_packets": None}),
            [examples[index] for index in placed],
            [clips[index] for index in placed],
            [_cell_name(examples[index]) for index in placed],
            is_position=True,
        )
        heads["place"]["actions"] = sorted({labels[index] for index in placed})
        arrays |= nest("place", places.arrays)
        summary[CONFUSED_CELLS] = places.summary[CONFUSED_CELLS]

    anchor = next((name for name in labels if name.casefold() == chosen.anchor.casefold()), None)
    if anchor is None and "anchor" in chosen.model_fields_set:
        raise SettingError(f"the anchor {chosen.anchor!r} is not one of the classes")
    if anchor is not None:
        own = [clip for clip, label in zip(clips, labels, strict=True) if label == anchor]
        arrays["anchor"] = np.stack([profile_of(clip) for clip in own])
    elif task == "location":
        profiles, of_clip = np.stack([*map(profile_of, clips)]), np.array(labels)
        means = [profiles[of_clip == name].mean(axis=0) for name in head["classes"]]
        arrays["cell_profiles"] = np.stack(means)
    return Model(
        task=task,
        method=found.name,
        settings={
            "feature_version": FEATURE_VERSION,
            "layout": setup.to_settings(),
            "anchor": anchor,
            "heads": heads,
        },
        arrays=arrays,
        summary={
            "classes": head["classes"],
            "examples": len(examples),
            "pairs": len(setup.pairs),
            "rate_hz": setup.rate_hz,
            "window_s": round(head["window_packets"] / setup.rate_hz, 2),
            "simulated": any(example.pairs[0].stream.simulated for example in examples),
            **summary,
        },
    )


def _train_head(
    method: RecognitionMethod[Any],
    settings: RecognitionSettings,
    examples: Sequence[Example],
    clips: Sequence[Frames],
    labels: Sequence[str],
    is_position: bool,
) -> tuple[dict[str, Any], Fitted]:
    classes = sorted(set(labels))
    targets = np.array([classes.index(label) for label in labels])
    places = np.array([example.place or (np.nan, np.nan) for example in examples], float)
    has_places = is_position and bool(np.isfinite(places).any())
    window_packets = (
        settings.window_packets
        or (method.position_window_packets if is_position else None)
        or choose_window(clips, targets, is_position=is_position)
    )
    training = TrainingWindows.cut(
        clips,
        targets,
        classes=classes,
        subjects=[example.groups.get("subject", "") for example in examples],
        places=places if has_places else None,
        window_packets=window_packets,
        takes=take_names(examples),
        is_position=is_position,
    )
    fitted = method.learn(training, settings)
    arrays = dict(fitted.arrays) | MotionLevels.learn(training.windows, training.targets).to_arrays(
        "levels"
    )
    cells = {name: _centre(places[targets == target]) for target, name in enumerate(classes)}
    head = {
        "classes": classes,
        "window_packets": window_packets,
        "cells": {name: cell for name, cell in cells.items() if cell and has_places},
    }
    summary = dict(fitted.summary)
    if is_position:
        pairs = training.spacing.confused(visits=np.bincount(targets))
        summary[CONFUSED_CELLS] = [[classes[target] for target in pair] for pair in pairs]
    return head, Fitted(arrays=arrays, summary=summary)


def _cell_name(example: Example) -> str:
    return example.groups.get("cell") or f"{example.x_m:g}, {example.y_m:g}"


def _centre(places: Floats) -> list[float] | None:
    known = places[np.isfinite(places[:, 0])]
    return known.mean(axis=0).round(6).tolist() if len(known) else None


def check_classes(labels: Sequence[str]) -> None:
    classes = sorted(set(labels))
    if len(classes) < 2:
        found = f"every example is {classes[0]!r}" if classes else "there are no examples"
        raise LabelError(
            f"{found}; record at least two classes, such as the empty room and one more"
        )
    if len(classes) > MAX_CLASSES:
        raise LabelError(f"there are {len(classes)} classes; a model takes at most {MAX_CLASSES}")
    spellings: dict[str, str] = {}
    for name in classes:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise LabelError(f"the labels {other!r} and {name!r} differ only in case; choose one")


def _frames(setup: RadioSetup, example: Example) -> Frames:
    try:
        return setup.frames(example.pairs)
    except (ModelError, CaptureError) as error:
        raise LabelError(f"{example.name}: {error}") from error
