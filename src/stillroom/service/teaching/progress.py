"""How well each place and action is known, and what to record next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from stillroom.service.teaching.lessons import (
    EMPTY,
    ENOUGH_RIGHT,
    ENOUGH_TAKES,
    MAX_TAKES,
    Take,
    TakeKind,
    nearest_empty,
)

Standing = Literal["untried", "weak", "good", "stale"]
SAME_ROOM_S = 6 * 3600.0
"""A take is corrected for drift by the empty room nearest in time, which should be this near."""


class LessonView(BaseModel):
    name: str
    kind: TakeKind
    takes: int
    tried: int = Field(description="Takes that were put to a model trained without them.")
    right: int = Field(description="Those of them that it named rightly.")
    mistaken_for: list[str] = Field(description="What it named the others, unless unknown.")
    standing: Standing


class NextTakeView(BaseModel):
    kind: TakeKind
    name: str
    reason: str


class TakeView(BaseModel):
    sensor: str
    kind: TakeKind
    name: str
    state: Literal["countdown", "recording", "kept", "failed"]
    remaining_s: float = Field(description="Of the countdown, and then of the recording.")
    error: str | None


class TeachingView(BaseModel):
    lessons: list[LessonView]
    empty_at: float | None = Field(description="When the empty room was last recorded.")
    next_take: NextTakeView | None
    take: TakeView | None = Field(description="The one under way or the last, of any sensor.")
    take_s: dict[TakeKind, float]
    is_training: bool
    error: str | None


def lesson_views(
    takes: Sequence[Take], summaries: Mapping[TakeKind, Mapping[str, Any]]
) -> list[LessonView]:
    """`summaries` are those of the models that were trained from exactly these takes."""
    views = []
    for (name, kind), count in Counter((t.name, t.kind) for t in takes if t.name != EMPTY).items():
        summary = summaries.get(kind, {})
        answers = summary.get("held_out", {}).get(name, [])
        right = answers.count(name)
        views.append(
            LessonView(
                name=name,
                kind=kind,
                takes=count,
                tried=len(answers),
                right=right,
                mistaken_for=sorted(set(answers) - {name, None}),
                standing=_standing(right, len(answers), is_stale=name in summary.get("stale", ())),
            )
        )
    return sorted(views, key=lambda view: view.name.casefold())


def _standing(right: int, tried: int, *, is_stale: bool) -> Standing:
    if is_stale:
        return "stale"
    if tried < ENOUGH_TAKES:
        return "untried"
    return "good" if right >= ENOUGH_RIGHT * tried else "weak"


def next_take(takes: Sequence[Take], lessons: Sequence[LessonView]) -> NextTakeView | None:
    """Names take turns: two takes in a row are more alike than two days will be."""
    empty = nearest_empty(takes[-1], takes) if takes else None
    if empty is None:
        return NextTakeView(kind="empty", name=EMPTY, reason="all else is told from it")
    if takes[-1].at - empty.at > SAME_ROOM_S:
        reason = "it may have changed since it was last recorded"
        return NextTakeView(kind="empty", name=EMPTY, reason=reason)
    has_enough = bool(lessons) and all(lesson.takes >= ENOUGH_TAKES for lesson in lessons)
    # Known from one moment alone, it is soon taken for a place whose takes span more of the drift.
    if has_enough and takes[-1].kind != "empty" and sum(t.kind == "empty" for t in takes) == 1:
        return NextTakeView(
            kind="empty",
            name=EMPTY,
            reason="it has to be known after the other takes as well as before",
        )
    last_at = {take.name: take.at for take in takes}
    for lesson in sorted(lessons, key=lambda one: (one.takes, last_at[one.name])):
        if why := _why_again(lesson):
            if lesson.kind == "place" and lesson.name == takes[-1].name:
                why += "; walk away and come back first"
            return NextTakeView(kind=lesson.kind, name=lesson.name, reason=why)
    return None


def _why_again(lesson: LessonView) -> str | None:
    if lesson.standing == "stale":
        return "the room has changed too much since"
    if lesson.takes < ENOUGH_TAKES:
        return f"it has {lesson.takes} of the {ENOUGH_TAKES} takes that it needs"
    if lesson.standing == "weak" and lesson.takes < MAX_TAKES:
        return "it is not yet recognised reliably"
    return None
