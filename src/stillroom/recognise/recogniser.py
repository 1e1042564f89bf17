"""`Recogniser`: a trained model, ready to answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from stillroom.capture import Capture
from stillroom.errors import CaptureError, ModelError
from stillroom.methods.contract import Answer, Method
from stillroom.methods.examples import Place
from stillroom.methods.model import Model
from stillroom.methods.registry import method_of
from stillroom.recognise.fitting.classifier import FEATURE_VERSION, WindowClassifier
from stillroom.recognise.inputs.frames import Frames
from stillroom.recognise.inputs.motion import MotionLevels
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.signal.stored import unnest
from stillroom.signal.windows import spread_evenly

MIN_ACTION_CONFIDENCE = 0.6
MAX_WINDOWS_PER_CLIP = 200
"""A longer recording is scored on so many, evenly spread."""


class Head:
    """One classifier of a model: the main one, or the one that places an action."""

    def __init__(self, model: Model, name: str, method: Any) -> None:
        settings, arrays = model.settings["heads"][name], unnest(name, model.arrays)
        self.classes: list[str] = [str(label) for label in settings["classes"]]
        self.cells: dict[str, Place] = {
            label: (float(x_m), float(y_m)) for label, (x_m, y_m) in settings["cells"].items()
        }
        self.window_packets = int(settings["window_packets"])
        if not 0 < self.window_packets <= 10_000:
            raise ValueError("its window is out of range")
        self._is_action = model.task == "activity" and name == "main"
        self.levels = MotionLevels.from_arrays(arrays, "levels")
        self._classify: WindowClassifier = method.classifier(arrays, self.window_packets)

    def answer(self, frames: Frames, max_strangeness: float = 1.0) -> Answer:
        windows = frames.windows(self.window_packets)
        heard = [window for window in windows if window.amplitude.any()]
        windows = heard or windows[:1]
        scores = self._classify(
            [windows[i] for i in spread_evenly(len(windows), MAX_WINDOWS_PER_CLIP)]
        )
        # Windows of one clip err together, so their evidence is averaged and not added up.
        logits = scores.logits.mean(axis=0, dtype=np.float64)
        # Zeros are a radio that measured nothing, which is evidence for no class.
        shares = softmax(logits if heard else 0 * logits)
        probabilities = dict(zip(self.classes, shares.tolist(), strict=True))
        best = int(shares.argmax())
        strangeness = float(np.median(scores.strangeness[:, best]))
        is_unknown = frames.is_blind or strangeness > max_strangeness
        if self._is_action and not is_unknown:
            # Between two cells is a place; between two actions is something else. Features of
            # actions ignore scale, so to them a roar of noise is much like an empty room.
            is_unknown = shares[best] < MIN_ACTION_CONFIDENCE or all(
                self.levels.is_too_lively(window, best) for window in windows
            )
        place: Sequence[float | None] = (None, None)
        if self.classes[best] in self.cells:
            if scores.places is not None:
                place = scores.places.mean(axis=0).tolist()
            else:
                weights = [probabilities[label] ** 2 for label in self.cells]
                place = np.average(list(self.cells.values()), axis=0, weights=weights).tolist()
        return Answer(
            label=self.classes[best],
            confidence=float(shares[best]),
            probabilities=probabilities,
            strangeness=strangeness,
            unknown=bool(is_unknown),
            x_m=place[0],
            y_m=place[1],
        )


class Recogniser:
    def __init__(self, model: Model, method: Method[Any] | None = None) -> None:
        method = method or method_of(model)
        if model.task == "intrusion":
            raise ModelError("this model is for intrusion; use it with `stillroom detect`")
        version = model.settings.get("feature_version")
        if isinstance(version, int) and version > FEATURE_VERSION:
            raise ModelError(
                f"the model needs features of version {version} and this Stillroom has up to "
                f"{FEATURE_VERSION}; upgrade Stillroom or train it again"
            )
        self.task = model.task
        try:
            self.setup = RadioSetup.from_settings(model.settings["layout"])
            self.main = Head(model, "main", method)
            self.place = (
                Head(model, "place", method) if "place" in model.settings["heads"] else None
            )
            self._placed_actions = set(
                model.settings["heads"]["place"]["actions"] if self.place else ()
            )
            self.anchor: str | None = model.settings["anchor"]
            self.anchor_profiles = None if self.anchor is None else model.arrays["anchor"]
            self.cell_profiles = model.arrays.get("cell_profiles")
            self._try_out()
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise ModelError(f"the model is damaged ({error!r}); train it again") from error

    @property
    def classes(self) -> list[str]:
        return self.main.classes

    @property
    def cells(self) -> dict[str, Place]:
        """Where each cell that has coordinates is, in metres."""
        return (self.place or self.main).cells

    def classify(self, clip: Capture | Sequence[Capture]) -> Answer:
        """One answer for a whole clip: a capture, or the streams of a recording."""
        return self.answer(self.setup.frames(streams_of(clip)))

    def answer(self, frames: Frames, max_strangeness: float = 1.0) -> Answer:
        answer = self.main.answer(frames, max_strangeness)
        if self.place is None or answer.label not in self._placed_actions:
            return answer
        where = self.place.answer(frames)
        return replace(answer, x_m=where.x_m, y_m=where.y_m, place_confidence=where.confidence)

    def _try_out(self) -> None:
        """Parts that do not fit together fail here, and not in the middle of a stream."""
        pairs = self.setup.pairs
        links = [pair.links for pair in pairs]
        phased = sum(pair.links for pair in pairs if pair.has_phase and pair.links > 1)
        frames = Frames(
            amplitude=np.ones((2, sum(links), self.setup.tones), np.float32),
            ratio=np.ones((2, phased, self.setup.tones), np.complex64) if phased else None,
            pair_of_link=np.repeat(range(len(pairs)), links),
            rate_hz=self.setup.rate_hz,
        )
        if self.anchor_profiles is not None and (
            self.anchor not in self.classes
            or self.anchor_profiles.shape[1:] != frames.amplitude.shape[1:]
        ):
            raise ValueError("its anchor does not fit its classes and links")
        expected = (len(self.classes), *frames.amplitude.shape[1:])
        if self.cell_profiles is not None and self.cell_profiles.shape != expected:
            raise ValueError("its cells' profiles do not fit its classes and links")
        for head in filter(None, (self.main, self.place)):
            answer = head.answer(frames)
            if not np.isfinite([answer.confidence, answer.strangeness, answer.x_m or 0]).all():
                raise ValueError("it holds numbers that are not finite")


def streams_of(clip: Capture | Sequence[Capture]) -> Sequence[Capture]:
    streams: Sequence[Any] = clip if isinstance(clip, list | tuple) else [clip]
    if not all(isinstance(stream, Capture) for stream in streams):
        raise CaptureError(f"a clip is a capture, such as read() gives, not {clip!r:.40}")
    return streams


def classify(model: Model, clip: Capture | Sequence[Capture]) -> Answer:
    """The action or position in a whole clip: a capture, or the streams of one recording."""
    return next(method_of(model).classify(model, [streams_of(clip)]))
