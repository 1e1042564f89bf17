"""`Timeline`: finds actions and positions in a stream, be it a file or a live radio.

Everything is decided at ticks of packet time, so the way the stream is cut into blocks changes
nothing. A model of whole actions waits for a burst of motion to end and judges it with the rest
around it, as in the clips it learnt from. Any other model judges the latest window at each tick.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillroom.capture import Capture
from stillroom.methods.contract import Answer, Method, Output, Processor
from stillroom.methods.examples import Place
from stillroom.methods.model import Model
from stillroom.recognise.fitting.training_windows import ACTION_WINDOW_S
from stillroom.recognise.inputs.frames import Frames
from stillroom.recognise.inputs.motion import STEP_S, level_packets, motion_level
from stillroom.recognise.recogniser import Recogniser
from stillroom.recognise.tracking.adaptation import CellFollower
from stillroom.recognise.tracking.drift import STALE_DRIFT, DriftFollower
from stillroom.recognise.tracking.position import CellEvidence, PositionTrack, speed_of
from stillroom.recognise.tracking.recent import RecentPackets
from stillroom.signal.stored import Arrays, checked_array

UNKNOWN_LABEL = "unknown"
SILENCE_S = 2.0
"""A silence this long ends whatever was being seen."""
SETTLE_S = 2.0
"""An action is over after this much rest."""
SHOWN_S = 5.0
"""How long a finished action stays `current`."""
SHORTEST_ACTION_WINDOW_S = 2.0

_ANSWERS_FOR_STALENESS = 240
_RECHECK_CORRECTION_S = 2.0
_RECHECK_REST_S = 2.0
_CLEARLY_NEARER = 0.8
_SURE_OF_A_CELL = 0.6
# The timeline cuts a burst otherwise than the examples were cut, so it is allowed to be stranger.
_BURST_STRANGENESS = 1.25


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """An action or position that a timeline saw, and when."""

    start_s: float
    end_s: float
    label: str
    """A trained class, or "unknown"."""
    confidence: float
    """The mean probability of the likeliest class."""
    x_m: float | None = None
    y_m: float | None = None
    place_confidence: float | None = None


@dataclass
class _Burst:
    start_s: float
    end_s: float
    rest_since_s: float
    judged_s: float


class Timeline(Processor[list[Sighting]]):
    """The processor of a recognition model. Its outputs are `activity`, `position`, or both."""

    def __init__(
        self,
        model: Model,
        *,
        follow_drift: bool = True,
        track: bool = True,
        method: Method[Any] | None = None,
    ) -> None:
        self.recogniser = recogniser = Recogniser(model, method)
        head, rate_hz = recogniser.main, recogniser.setup.rate_hz
        self._window_s = head.window_packets / rate_hz
        self._level_s = level_packets(rate_hz) / rate_hz
        self._threshold = float(head.levels.threshold)
        self._finds_bursts = (
            model.task == "activity"
            and self._window_s >= SHORTEST_ACTION_WINDOW_S
            and math.isfinite(self._threshold)
        )
        self._knows_rest = bool((head.levels.peaks < self._threshold).any())
        self._recent = RecentPackets(recogniser.setup)
        self._tracks = track
        self._track, self._evidence = PositionTrack(), CellEvidence(recogniser.cells)
        self.drift: DriftFollower | None = None
        if follow_drift and recogniser.anchor_profiles is not None:
            peak = head.levels.peaks[head.classes.index(str(recogniser.anchor))]
            self.drift = DriftFollower(recogniser.anchor_profiles, still_level=2 * float(peak))
        self._cells: CellFollower | None = None
        if follow_drift and recogniser.cell_profiles is not None:
            self._cells = CellFollower(recogniser.cell_profiles)
        self._correction_helps = False

        self._tick_s = -math.inf
        self._steady_since_s = math.inf
        self._burst: _Burst | None = None
        self._open: Sighting | None = None
        self._open_answers = 0
        self._contender: str | None = None
        self._last: Sighting | None = None
        self._finished: list[Sighting] = []
        self._were_strange: deque[bool] = deque(maxlen=_ANSWERS_FOR_STALENESS)
        self.latest_anchor: list[Capture] | None = None
        """The packets in which the empty room was last recognised."""

    @property
    def current(self) -> Sighting | None:
        """What is being seen now, or an action that has only just ended."""
        if self._open is None and self._last and self._tick_s - self._last.end_s <= SHOWN_S:
            return self._last
        return self._open

    @property
    def outputs(self) -> Mapping[str, Output | None]:
        seen, said, cells = self.current, None, self.recogniser.cells
        if seen and seen.label in self.recogniser.classes:
            said = Output(seen.label, seen.confidence, seen.x_m, seen.y_m)
        if self.recogniser.task == "location":
            return {"position": said}
        if not cells:
            return {"activity": said}
        position = None
        if seen and seen.x_m is not None and seen.y_m is not None:
            here = seen.x_m, seen.y_m
            cell = min(cells, key=lambda name: math.dist(cells[name], here))
            position = Output(cell, seen.place_confidence or 0.0, *here)
        return {"activity": said, "position": position}

    def save(self) -> Arrays:
        if self._cells:
            return self._cells.save()
        return {"empty_room": self.drift.present} if self.drift else {}

    def restore(self, learnt: Arrays) -> None:
        if self._cells:
            self._cells.restore(learnt)
        if self.drift:
            self.drift.present = checked_array(learnt, "empty_room", *self.drift.present.shape)

    @property
    def stale(self) -> bool:
        """Whether the fingerprints no longer describe the room, and should be recorded again."""
        if self.drift and self.drift.amount > STALE_DRIFT:
            return True
        return len(self._were_strange) >= 20 and float(np.mean(self._were_strange)) > 0.75

    def process(self, block: Capture) -> list[Sighting]:
        """Take the next block of any of the source's streams, and return what has ended."""
        self._recent.add(block)
        while self._tick_s + STEP_S <= self._recent.complete_s > -math.inf:
            if self._tick_s == -math.inf:
                self._resume()
            else:
                self._tick_s += STEP_S
                self._tick()
        return self._take_finished()

    def finish(self) -> list[Sighting]:
        """End of the stream: return what was still open."""
        self._recent.check_heard()
        self._interrupt()
        return self._take_finished()

    def _take_finished(self) -> list[Sighting]:
        finished, self._finished = self._finished, []
        return finished

    def _resume(self) -> None:
        self._steady_since_s = self._recent.resumes_s(self._tick_s)
        self._tick_s = math.floor(self._steady_since_s / STEP_S) * STEP_S

    def _interrupt(self) -> None:
        if self._burst:
            self._end_burst(self._burst)
        self._close()
        self._last = None
        self._track.lose()
        self._evidence.lose()

    def _tick(self) -> None:
        now_s = self._tick_s
        if not all(map(len, self._recent.between(now_s - SILENCE_S, now_s))):
            self._interrupt()
            self._resume()
            return
        latest = self._frames(now_s - self._level_s, now_s, with_phase=False)
        level = 0.0 if latest is None else motion_level(latest)
        self._track.elapse(STEP_S, self._speed_m_s(level))
        if self.drift:
            self.drift.note_motion(level)
        if not self._finds_bursts:
            self._judge_steady(level)
        elif level > self._threshold:
            self._extend_burst()
        elif self._burst:
            if now_s - self._burst.end_s >= SETTLE_S:
                self._end_burst(self._burst)
        elif self._knows_rest and self._is_rest_due():
            self._judge_steady(level)
        self._recent.forget_before(
            now_s - 2 * self._window_s - self._level_s - SETTLE_S - SILENCE_S
        )

    def _is_rest_due(self) -> bool:
        """Every second until it has a name. Little changes without motion, so then less often."""
        is_named = self._open is not None and self._open.label == self._contender
        return self._tick_s % (_RECHECK_REST_S if is_named else 1) == 0

    def _judge_steady(self, level: float) -> None:
        now_s = self._tick_s
        start_s = max(now_s - self._window_s, self._steady_since_s)
        if now_s - start_s < min(self._window_s, ACTION_WINDOW_S) - 1e-6:
            return
        if (frames := self._frames(start_s, now_s)) is None:
            return
        answer = self._answer(frames.mirrored_to(self.recogniser.main.window_packets))
        if not frames.is_blind:
            self._follow_room(frames, start_s, level, answer)
        if self._tracks and self.recogniser.task == "location":
            answer = self._evidence.update(answer, STEP_S * self._speed_m_s(level))
        if self._tracks and self._is_passing(answer):
            return
        self._note(self._open.end_s if self._open else start_s, now_s, answer)

    def _follow_room(self, frames: Frames, start_s: float, level: float, answer: Answer) -> None:
        # More motion than any example held is a person on the move, and no sign of age.
        if level <= 2 * self.recogniser.main.levels.peaks.max():
            self._were_strange.append(answer.strangeness > 1)
            if self._cells:
                self._cells.observe(frames, self.recogniser.classes.index(answer.label))
        if self.drift:
            is_anchor, matches = answer.label == self.recogniser.anchor, answer.strangeness <= 1
            if self.drift.observe(frames, self._tick_s, is_likeliest=is_anchor, matches=matches):
                self.latest_anchor = self._recent.between(start_s, self._tick_s)

    def _is_passing(self, answer: Answer) -> bool:
        """Whether this is the first tick of a change that is in doubt."""
        label, contender = _label(answer), self._contender
        self._contender = label
        is_new = self._open is not None and label not in (self._open.label, contender)
        # Nobody appears in an empty room for a single tick, and actions gather no evidence.
        is_sure = self.recogniser.task == "location" and answer.confidence >= _SURE_OF_A_CELL
        return is_new and (answer.unknown or not is_sure)

    def _speed_m_s(self, level: float) -> float:
        return speed_of(level, float(self.recogniser.main.levels.rest))

    def _extend_burst(self) -> None:
        now_s = self._tick_s
        if self._burst is None:
            start_s = max(now_s - STEP_S, self._steady_since_s)
            self._close(by_s=start_s)
            self._burst = _Burst(start_s, now_s, self._steady_since_s, judged_s=start_s)
        burst = self._burst
        # The level lingers for as long as its window still holds the motion.
        burst.end_s = max(
            burst.start_s + STEP_S, now_s - (round(self._level_s / STEP_S) - 1) * STEP_S
        )
        if burst.end_s - burst.judged_s >= self._window_s:
            self._judge_latest_window(burst)

    def _judge_latest_window(self, burst: _Burst) -> None:
        if (frames := self._frames(burst.end_s - self._window_s, burst.end_s)) is not None:
            self._note(burst.judged_s, burst.end_s, self._answer(frames, _BURST_STRANGENESS))
        burst.judged_s = burst.end_s

    def _end_burst(self, burst: _Burst) -> None:
        if burst.judged_s == burst.start_s:
            if (frames := self._with_rest_around(burst)) is not None:
                self._note(burst.start_s, burst.end_s, self._answer(frames, _BURST_STRANGENESS))
        elif burst.end_s - burst.judged_s > self._window_s / 2:
            self._judge_latest_window(burst)
        elif self._open:
            self._open = replace(self._open, end_s=burst.end_s)
        self._close()
        self._burst, self._steady_since_s = None, burst.end_s

    def _with_rest_around(self, burst: _Burst) -> Frames | None:
        """A whole window: what is missing is filled by mirroring the rest after, or else before."""
        margin_s = max(0.0, self._window_s - (burst.end_s - burst.start_s)) / 2
        end_s = min(self._tick_s, max(burst.end_s + margin_s, burst.rest_since_s + self._window_s))
        start_s = max(min(burst.start_s, end_s - self._window_s), burst.rest_since_s)
        if (frames := self._frames(start_s, end_s)) is None:
            return None
        missing = max(0, self.recogniser.main.window_packets - len(frames))
        for way, rest_s in ((1, end_s - burst.end_s), (-1, burst.start_s - start_s)):
            # Less rest than this would repeat as a rhythm, or as a silence that no radio has.
            if rest_s >= 2 * STEP_S:
                order = np.arange(len(frames))[::way]
                rest = order[-max(1, round((rest_s - STEP_S) * frames.rate_hz)) :]
                filler = np.pad(rest, (0, missing), mode="symmetric")[len(rest) :]
                return frames[np.concatenate([order, filler])[::way]]
        return frames

    def _frames(self, start_s: float, end_s: float, *, with_phase: bool = True) -> Frames | None:
        spans = self._recent.between(start_s, end_s)
        if not all(map(len, spans)):
            return None
        return self.recogniser.setup.align(spans, with_phase=with_phase)

    def _answer(self, frames: Frames, max_strangeness: float = 1.0) -> Answer:
        if self.drift and (corrected := self.drift.correct(frames)) is not None:
            return self._better_answer(frames, corrected, max_strangeness)
        answer = self.recogniser.answer(frames, max_strangeness)
        # What unlabelled packets suggest may replace `unknown`, and never another answer.
        if answer.unknown and self._cells and (adapted := self._cells.correct(frames)) is not None:
            return self.recogniser.answer(adapted, max_strangeness)
        return answer

    def _better_answer(self, frames: Frames, corrected: Frames, max_strangeness: float) -> Answer:
        """A correction has to fit the fingerprints clearly better. Most ticks try only one way."""
        likelier, other = (corrected, frames) if self._correction_helps else (frames, corrected)
        answer = self.recogniser.answer(likelier, max_strangeness)
        if not answer.unknown and self._tick_s % _RECHECK_CORRECTION_S:
            return answer
        answers = answer, self.recogniser.answer(other, max_strangeness)
        plain, changed = answers[::-1] if self._correction_helps else answers
        bar = (plain.unknown, _CLEARLY_NEARER * plain.strangeness)
        self._correction_helps = (changed.unknown, changed.strangeness) < bar
        return changed if self._correction_helps else plain

    def _tracked_place(self, answer: Answer) -> Place | tuple[None, None]:
        if answer.unknown:
            return None, None
        if answer.x_m is None or answer.y_m is None:
            # Whoever is in an empty room next may have come in anywhere.
            if answer.label == self.recogniser.anchor:
                self._track.lose()
            return None, None
        place = answer.x_m, answer.y_m
        return self._track.update(place) if self._tracks else place

    def _note(self, start_s: float, end_s: float, answer: Answer) -> None:
        label = _label(answer)
        if self._open and self._open.label != label:
            self._close()
        confidence = answer.confidence
        if self._open:
            start_s, earlier = self._open.start_s, self._open.confidence
            confidence = earlier + (confidence - earlier) / (self._open_answers + 1)
        self._open_answers += 1
        x_m, y_m = self._tracked_place(answer)
        self._open = Sighting(
            start_s=start_s,
            end_s=end_s,
            label=label,
            confidence=confidence,
            x_m=x_m,
            y_m=y_m,
            place_confidence=answer.place_confidence,
        )

    def _close(self, by_s: float = math.inf) -> None:
        if self._open:
            self._last = replace(self._open, end_s=min(self._open.end_s, by_s))
            self._finished.append(self._last)
        self._open, self._open_answers = None, 0


def _label(answer: Answer) -> str:
    return UNKNOWN_LABEL if answer.unknown else answer.label
