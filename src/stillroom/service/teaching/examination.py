"""The program that trains one taught model, and tries it on takes that it has not seen."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from stillroom.capture import Capture
from stillroom.errors import StillroomError
from stillroom.methods.examples import Example
from stillroom.methods.model import Model, Task
from stillroom.methods.registry import find_method
from stillroom.recognise.fitting.training_windows import POSITION_WINDOW_S
from stillroom.recognise.tracking.refresh import refresh
from stillroom.service.storage.learnt import learner_key
from stillroom.service.teaching.lessons import (
    ENOUGH_RIGHT,
    ENOUGH_TAKES,
    TAKE_S,
    TASK_OF_KIND,
    Take,
    TakeKind,
    takes_of,
)
from stillroom.store.fingerprints import FingerprintDatabase
from stillroom.store.models import load_model, save_model

FOLDS = 3


def train_taught(path: Path, kind: TakeKind, edition: str, earlier: Mapping[str, Any]) -> Model:
    """Its summary gains `edition`, `held_out` answers by name, and the names that are `stale`.

    Takes that were tried for the `earlier` summary are not tried again for a new empty room.
    """
    with FingerprintDatabase(path) as database:
        takes = [t for t in takes_of(database.entries()) if t.kind in (kind, "empty")]
        stored = database.fingerprints()
    refreshed = refresh([one.example for one in stored], [one.added_s for one in stored])
    by_id = {one.id: now for one, now in zip(stored, refreshed, strict=True)}
    examples = {take: [by_id[id].example for id in take.ids] for take in takes}
    newest = {take.name: take for take in takes if take.kind == kind}
    model = _fit(TASK_OF_KIND[kind], examples, without=())
    tried = learner_key(*(take for take in takes if take.kind == kind))
    report = {
        "edition": edition,
        "tried": tried,
        "held_out": earlier["held_out"]
        if earlier.get("tried") == tried
        else held_out_answers(TASK_OF_KIND[kind], examples),
        "stale": [name for name, take in newest.items() if by_id[take.ids[0]].is_stale],
    }
    return replace(model, summary={**model.summary, **report})


def held_out_answers(
    task: Task, examples: Mapping[Take, Sequence[Example]]
) -> dict[str, list[str | None]]:
    """What each take is called by a model that was fitted without it; None for unknown.

    Names with too few takes are not tried. Nor is the empty room: it corrects every other take.
    """
    by_name: dict[str, list[Take]] = {}
    for take in examples:
        if take.kind != "empty":
            by_name.setdefault(take.name, []).append(take)
    answers: dict[str, list[str | None]] = {name: [] for name in by_name}
    ready = [own for own in by_name.values() if len(own) >= ENOUGH_TAKES]
    for fold in range(FOLDS if ready else 0):
        held = [take for own in ready for take in own[fold::FOLDS]]
        model = _fit(task, examples, without=held)
        for take in held:
            said = find_method(None, task).classify(model, _as_live(take, examples[take][0].pairs))
            labels = [None if answer.unknown else answer.label for answer in said]
            answers[take.name].append(_verdict(take.name, labels))
    return answers


def _as_live(take: Take, pairs: Sequence[Capture]) -> list[Sequence[Capture]]:
    """A live answer rests on a whole action, but on only a second of a place."""
    if take.kind == "action":
        return [pairs]
    count = round(TAKE_S["place"] / POSITION_WINDOW_S)
    return [
        [pair[len(pair) * n // count : len(pair) * (n + 1) // count] for pair in pairs]
        for n in range(count)
    ]


def _verdict(name: str, labels: Sequence[str | None]) -> str | None:
    if labels.count(name) >= ENOUGH_RIGHT * len(labels):
        return name
    return Counter(label for label in labels if label != name).most_common(1)[0][0]


def _fit(task: Task, examples: Mapping[Take, Sequence[Example]], without: Sequence[Take]) -> Model:
    method = find_method(None, task)
    kept = [one for take, own in examples.items() if take not in without for one in own]
    return method.fit(task, kept, method.settings())


def main(database: str, kind: str, edition: str, old_model: str, output: str) -> None:
    earlier: Mapping[str, Any] = {}
    with suppress(StillroomError):
        earlier = load_model(old_model).summary
    try:
        save_model(train_taught(Path(database), cast(TakeKind, kind), edition, earlier), output)
    except StillroomError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
