"""Model files: a plain `.npz` of numeric arrays, and one entry of JSON. Nothing in it is run."""

import os

import numpy as np

from stillroom.errors import ModelError, StoreError
from stillroom.files import checked_path, write_atomically
from stillroom.methods.model import TASKS, Model
from stillroom.npz import read_npz, write_npz

MODEL_FORMAT_VERSION = 1
MAX_MODEL_BYTES = 512 * 2**20

_HEADER = "stillroom-model.json"
_ARRAYS = "arrays/"
MODEL_MARK = _HEADER.encode()
"""A model file begins with the entry of this name."""


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the whole model or leave the old file in place. Equal models give equal bytes."""
    if not isinstance(model, Model):
        raise ModelError(f"save_model takes a model and then a path, not {model!r:.40}")
    header = {
        "format_version": MODEL_FORMAT_VERSION,
        "task": model.task,
        "method": model.method,
        "settings": dict(model.settings),
        "summary": dict(model.summary),
        "arrays": list(model.arrays),
    }
    arrays = {_ARRAYS + name: np.asarray(array) for name, array in model.arrays.items()}
    if sum(array.nbytes for array in arrays.values()) > MAX_MODEL_BYTES:
        raise ModelError(f"{path}: a model may hold at most {MAX_MODEL_BYTES // 2**20} MiB")
    try:
        with write_atomically(path) as file:
            write_npz(file, arrays, {_HEADER: header})
    except (TypeError, ValueError) as error:
        raise ModelError(f"{path}: a model holds numeric arrays and JSON only: {error}") from error


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model, or say why not: missing, foreign, damaged, too large or too new."""
    try:
        with checked_path(path).open("rb") as file:
            is_zip = file.read(2) == b"PK"
            arrays, documents = read_npz(file, MAX_MODEL_BYTES + 2**20) if is_zip else ({}, {})
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except StoreError as error:
        raise ModelError(f"{path}: the model {error}; train it again") from error
    match documents.get(_HEADER):
        case None:
            raise ModelError(f"{path}: this is not a Stillroom model")
        case {"format_version": int(version)} if version > MODEL_FORMAT_VERSION:
            raise ModelError(
                f"{path}: the model has format {version} and this Stillroom reads up to "
                f"{MODEL_FORMAT_VERSION}; upgrade Stillroom or train it again"
            )
        case {
            "format_version": 1,
            "task": task,
            "method": str(method),
            "settings": dict(settings),
            "summary": dict(summary),
            "arrays": list(names),
        } if task in TASKS and all(f"{_ARRAYS}{name}" in arrays for name in names):
            own = {str(name): arrays[f"{_ARRAYS}{name}"] for name in names}
            return Model(task=task, method=method, settings=settings, arrays=own, summary=summary)
    raise ModelError(f"{path}: the model is damaged (it is incomplete); train it again")
