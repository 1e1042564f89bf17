"""Data sets that keep many clips along one axis of an array, with a label for each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, concatenate
from stillroom.errors import CaptureError
from stillroom.files import checked_path
from stillroom.formats.chunks import Chunks
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.options import ReadOptions, checked_options
from stillroom.formats.reader import FilePath, log_skipped, naming_errors, no_clock_error
from stillroom.formats.tables.array_axes import CLIP, shape_text
from stillroom.formats.tables.array_choice import Variables, csi_and_neighbours, label_counts
from stillroom.formats.tables.array_files import StoredArray
from stillroom.formats.tables.array_formats import is_array_file, open_variables
from stillroom.formats.tables.array_values import with_csi
from stillroom.formats.tables.arrays import csi_roles, csi_stream, inspect_values
from stillroom.formats.tables.names import TIME_NAMES


class Clip(NamedTuple):
    """One place along an array's clip axis."""

    capture: Capture
    label: str
    """A number is given as its digits."""
    groups: dict[str, str]
    """Its entry in each other list that has one per clip, such as `subject`."""


def holds_arrays(path: Path) -> bool:
    """Whether it is an .npy, .npz, MATLAB or HDF5 file, whatever its name."""
    try:
        if not path.is_file():  # Looking into a pipe would use it up.
            return False
        with path.open("rb") as file:
            return is_array_file(next(iter(Chunks(file, Tally())), b""))
    except OSError:
        return False


def read_clips(path: FilePath, **options: Unpack[ReadOptions]) -> list[Clip]:
    """Every clip of an array file, in order. The keywords are those of `ReadOptions`.

    The labels are the list that is named so, or `clip_labels`. Several arrays that share one list
    are joined by naming them all: `variable="csi1,csi2"`. Each clip then has the group `variable`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/signs", csi=np.ones((200, 30, 3, 2)), label=[7, 9])
    ...     clips = read_clips(f"{folder}/signs.npz", rate_hz=200)
    >>> [(clip.label, clip.capture.csi.shape) for clip in clips]
    [('7', (200, 3, 30)), ('9', (200, 3, 30))]
    """
    options, tally = checked_options(options), Tally()
    chosen: Sequence[str | None] = _names(options.get("variable")) or [None]
    with _opened(checked_path(path)) as variables:
        arrays = [csi_and_neighbours(variables, name) for name in chosen]
        shapes = [seen[name].shape for name, seen in arrays]
        first_name, beside = arrays[0]
        labels = _labels(beside, first_name, shapes, options.get("clip_labels"))
        groups = {
            name: texts
            for name, variable in beside.items()
            if variable.size == len(labels)
            and name not in (first_name, *TIME_NAMES, "subcarriers", options.get("clip_labels"))
            and (texts := _texts(variable)) not in (None, labels)
        }
        captures, sources = [], []
        for (name, seen), count, full_name in zip(
            arrays, _shares(len(labels), shapes), chosen, strict=True
        ):
            own = list(_captures(name, seen, count, options, tally))
            captures += own
            sources += [{"variable": full_name} if full_name and chosen[1:] else {}] * len(own)
        if len(captures) != len(labels):
            raise CaptureError(f"has {len(captures)} clips but {len(labels)} labels")
    log_skipped(str(path), tally.skipped)
    return [
        Clip(capture, label, {**source, **{name: own[row] for name, own in groups.items() if own}})
        for row, (capture, label, source) in enumerate(zip(captures, labels, sources, strict=True))
    ]


@contextmanager
def _opened(path: Path) -> Iterator[Variables]:
    with naming_errors(str(path)), path.open("rb") as file:
        chunks = Chunks(file, Tally())
        head = next(rest := iter(chunks), b"")
        if not is_array_file(head):
            raise CaptureError("is no .npy, .npz, MATLAB or HDF5 file")
        with open_variables(head, chain([head], rest), chunks.plain_file) as variables:
            yield variables


def _names(option: str | None) -> list[str]:
    return [name.strip() for name in option.split(",")] if option else []


def _captures(
    name: str, variables: Variables, labels: int, options: ReadOptions, tally: Tally
) -> Iterator[Capture]:
    variables = {
        key: replace(one, load=cache(one.load), stream=None) for key, one in variables.items()
    }
    variables = with_csi(name, variables, options)
    roles = csi_roles(name, variables, options, labels=[labels])
    shape = variables[name].shape
    if CLIP not in roles:
        raise CaptureError(
            f"its array of {shape_text(shape)} is one recording; name an axis clip in --axes,"
            " or list the file in a label file"
        )
    tone_axis = inspect_values(name, variables, roles, options | {"clip": 0})
    for clip in range(shape[roles.index(CLIP)]):
        stored = csi_stream(name, variables, roles, tone_axis, options | {"clip": clip})
        if not (stored.time_name or options.get("rate_hz")):
            raise no_clock_error(has_time_stamps=False)
        if not (blocks := list(stored.blocks(options, tally))):
            raise CaptureError(f"every packet of clip {clip} has a value that is not a number")
        yield concatenate(blocks)


def _shares(labels: int, shapes: Sequence[tuple[int, ...]]) -> list[int]:
    """How many of the labels go with each array, going by its first or last axis."""
    by_axis = ([(shape or (1,))[axis] for shape in shapes] for axis in (0, -1))
    return next((counts for counts in by_axis if sum(counts) == labels), [0] * len(shapes))


def _labels(
    variables: Variables, csi: str, shapes: Sequence[tuple[int, ...]], chosen: str | None
) -> list[str]:
    if chosen and not set(_names(chosen)) <= set(variables):
        if not Path(chosen).exists():
            raise CaptureError(f"--clip-labels {chosen} is neither a file nor one of its variables")
        with _opened(Path(chosen)) as others:
            return _listed(others, list(label_counts(others, "") or others))
    if chosen:
        return [label for name in _names(chosen) for label in _listed(variables, [name])]
    counts = label_counts(variables, csi)
    fitting = [name for name, n in counts.items() if n in shapes[0] or any(_shares(n, shapes))]
    if counts and not fitting:
        name, count = next(iter(counts.items()))
        raise CaptureError(
            f"the {count} labels of {name!r} fit no axis of {shape_text(shapes[0])};"
            " if several arrays share them, name those in order: --variable A,B"
        )
    return _listed(variables, fitting)


def _listed(variables: Variables, names: Sequence[str]) -> list[str]:
    """The labels in the only one of these variables."""
    if len(names) != 1:
        found = f"several lists of labels ({', '.join(names[:12])})" if names else "no labels"
        raise CaptureError(f"has {found}; name their variable or file with --clip-labels")
    if not (texts := _texts(variables[names[0]])) or not all(texts):
        raise CaptureError(f"{names[0]!r} does not hold one name or whole number for each clip")
    return texts


def _texts(variable: StoredArray) -> list[str] | None:
    """A list of names or whole numbers, or rows of 0 with one 1; None for anything else."""
    if variable.cells:
        cells = [cell if isinstance(cell, np.ndarray) else np.empty(0) for cell in variable.cells()]
        if not cells or any(cell.size != 1 for cell in cells):
            return None
        return _as_texts(np.concatenate([cell.ravel() for cell in cells]))
    if variable.kind not in "biufUS":
        return None
    values = variable.load()
    if values.size == max(values.shape, default=1):
        return _as_texts(values.ravel())
    is_one_hot = values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all()
    return _as_texts(values.argmax(axis=1)) if is_one_hot else None


def _as_texts(values: NDArray[Any]) -> list[str] | None:
    if values.dtype.kind in "US":
        texts = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
        return [text.strip() for text in texts.tolist()]
    if values.dtype.kind in "biuf" and np.isfinite(values).all() and (values % 1 == 0).all():
        return [str(int(value)) for value in values.tolist()]
    return None
