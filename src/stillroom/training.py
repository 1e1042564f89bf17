"""`train`: from labelled recordings to a model, for every task and method."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from stillroom.errors import LabelError
from stillroom.files import check_output, checked_path
from stillroom.formats import ReadOptions, checked_options
from stillroom.labels import Label
from stillroom.methods.contract import Method
from stillroom.methods.digests import DigestingMethod
from stillroom.methods.model import Model, Task
from stillroom.methods.registry import checked_task, find_method
from stillroom.store.digesting import digest_examples
from stillroom.store.fingerprints import Labelled, labels_or_examples, read_examples
from stillroom.store.models import MODEL_MARK, save_model
from stillroom.store.recordings import OnRead, RecordingReader


def train(
    task: Task,
    labelled: Labelled,
    method: str | Method[Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    on_read: OnRead | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Learn `intrusion`, `activity` or `location` with a method, by default the task's best.

    `labelled` is a label file, a path pattern such as `{subject}/{label}_*.dat`, an array file of
    clips, a fingerprint database, or a list of labels or of examples.
    `settings` change the method's own by name, `output` is a file to save the model in, and
    `options` are those of `read`.

    >>> from stillroom import Example
    >>> from stillroom.simulate import simulate
    >>> examples = [
    ...     Example(pairs=simulate(scene, seconds=12).captures, label=label)
    ...     for scene, label in [("empty", "empty"), ("walk", "motion")]
    ... ]
    >>> train("intrusion", examples, "widetect")
    <Model: widetect for intrusion>
    """
    found = find_method(method, checked_task(task))
    chosen = found.settings(settings)
    anchor = getattr(chosen, "anchor", "empty")
    items = labels_or_examples(labelled, anchor, **options)
    source = [Path(labelled)] if isinstance(labelled, str | os.PathLike) else []
    if output:
        recordings = [row.path for row in items if isinstance(row, Label)]
        check_output(checked_path(output), source + recordings, mark=MODEL_MARK)
    if isinstance(found, DigestingMethod) and isinstance(items[0], Label):
        read = RecordingReader(checked_options(options), on_read)
        digested = digest_examples(items, partial(found.digest, chosen), read)
        fit = partial(found.fit_digested, *digested)
    else:
        fit = partial(found.fit, task, read_examples(items, on_read=on_read, **options))
    try:
        model = fit(chosen)
    except LabelError as error:
        if source and not str(error).startswith(str(source[0])):
            raise LabelError(f"{source[0]}: {error}") from error
        raise
    if output:
        save_model(model, output)
    return model
