"""The table of recognition methods, and training."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from stillroom.errors import CaptureError, LabelError, ModelError, SettingError
from stillroom.model import Model, Task
from stillroom.recognise.drift import profile_of
from stillroom.recognise.examples import Example
from stillroom.recognise.frames import Floats, Frames
from stillroom.recognise.judgement import CommonSettings, Fitted, Judge
from stillroom.recognise.layout import Layout
from stillroom.recognise.lessons import Lessons, choose_window
from stillroom.recognise.motion import Levels
from stillroom.recognise.stored import Arrays, nest

DEFAULT_METHOD = "ensemble"
METHODS = {
    "ensemble": "stillroom.recognise.ensemble",
    "pca-kalman": "stillroom.recognise.pca_kalman",
}

FEATURE_VERSION = 1
"""Of everything between a capture and a model's weights. Each model names the one it needs."""
MAX_CLASSES = 200
UNKNOWN = "unknown"

Place = tuple[float, float]


class Method(Protocol):
    """What a method's module provides."""

    Settings: type[CommonSettings]
    POSITION_WINDOW_PACKETS: int | None

    def fit(self, lessons: Lessons, settings: Any, *, is_position: bool) -> Fitted: ...

    def load(self, arrays: Mapping[str, NDArray[Any]], window_packets: int) -> Judge: ...


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise SettingError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return cast(Method, import_module(METHODS[name]))


def train(
    task: Task,
    examples: Sequence[Example],
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """Learn actions or positions. Actions that come with coordinates teach both."""
    if task not in ("activity", "location"):
        raise SettingError(f"a recogniser learns activity or location, not {task}")
    method = method or DEFAULT_METHOD
    chosen = parse_settings(method, settings or {})
    labels = [example.label for example in examples]
    _check_classes(labels)
    layout = Layout.learn(examples, tones=chosen.subcarriers)
    clips = [_frames(layout, example)[: chosen.packets] for example in examples]
    head, fitted = _train_head(method, chosen, examples, clips, labels, task == "location")
    heads, arrays = {"main": head}, nest("main", fitted.arrays)

    placed = [index for index, example in enumerate(examples) if example.place]
    if task == "activity" and len({_cell_name(examples[index]) for index in placed}) > 1:
        heads["place"], places = _train_head(
            method,
            chosen.model_copy(update={"window_packets": None}),
            [examples[index] for index in placed],
            [clips[index] for index in placed],
            [_cell_name(examples[index]) for index in placed],
            is_position=True,
        )
        heads["place"]["actions"] = sorted({labels[index] for index in placed})
        arrays |= nest("place", places.arrays)

    anchor = next((name for name in labels if name.casefold() == chosen.anchor.casefold()), None)
    if anchor is None and "anchor" in chosen.model_fields_set:
        raise SettingError(f"the anchor {chosen.anchor!r} is not one of the classes")
    if anchor is not None:
        own = [clip for clip, label in zip(clips, labels, strict=True) if label == anchor]
        arrays["anchor"] = np.stack([profile_of(clip) for clip in own])
    return Model(
        task=task,
        method=method,
        settings={
            "feature_version": FEATURE_VERSION,
            "layout": layout.to_settings(),
            "anchor": anchor,
            "heads": heads,
        },
        arrays=arrays,
        summary={
            "classes": head["classes"],
            "examples": len(examples),
            "pairs": len(layout.pairs),
            "rate_hz": layout.rate_hz,
            "window_s": round(head["window_packets"] / layout.rate_hz, 2),
            "simulated": any(example.pairs[0].stream.simulated for example in examples),
            **fitted.summary,
        },
    )


def _train_head(
    method: str,
    settings: CommonSettings,
    examples: Sequence[Example],
    clips: Sequence[Frames],
    labels: Sequence[str],
    is_position: bool,
) -> tuple[dict[str, Any], Fitted]:
    module = find_method(method)
    classes = sorted(set(labels))
    targets = np.array([classes.index(label) for label in labels])
    places = np.array([example.place or (np.nan, np.nan) for example in examples], float)
    has_places = is_position and bool(np.isfinite(places).any())
    window_packets = (
        settings.window_packets
        or (module.POSITION_WINDOW_PACKETS if is_position else None)
        or choose_window(clips, targets, is_position=is_position)
    )
    lessons = Lessons.cut(
        clips,
        targets,
        classes=classes,
        subjects=[example.groups.get("subject", "") for example in examples],
        places=places if has_places else None,
        window_packets=window_packets,
    )
    fitted = module.fit(lessons, settings, is_position=is_position)
    arrays: Arrays = fitted.arrays | Levels.learn(lessons.windows, lessons.targets).to_arrays(
        "levels"
    )
    cells = {name: _centre(places[targets == target]) for target, name in enumerate(classes)}
    head = {
        "classes": classes,
        "window_packets": window_packets,
        "cells": {name: cell for name, cell in cells.items() if cell and has_places},
    }
    return head, Fitted(arrays=arrays, summary=fitted.summary)


def _cell_name(example: Example) -> str:
    return example.groups.get("cell") or f"{example.x_m:g}, {example.y_m:g}"


def _centre(places: Floats) -> list[float] | None:
    known = places[np.isfinite(places[:, 0])]
    return known.mean(axis=0).round(6).tolist() if len(known) else None


def parse_settings(method: str | None, settings: Mapping[str, Any]) -> CommonSettings:
    method = method or DEFAULT_METHOD
    schema = find_method(method).Settings
    if unknown := [name for name in settings if name not in schema.model_fields]:
        choices = ", ".join(schema.model_fields)
        raise SettingError(f"{method} has no setting {unknown[0]!r}; choose from {choices}")
    try:
        return schema(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingError(f"the setting {first['loc'][0]}: {first['msg']}") from error


def _check_classes(labels: Sequence[str]) -> None:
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


def _frames(layout: Layout, example: Example) -> Frames:
    try:
        return layout.frames(example.pairs)
    except (ModelError, CaptureError) as error:
        raise LabelError(f"{example.name}: {error}") from error
