"""The table of methods, and those that other packages add."""

import logging
from functools import cache
from pkgutil import resolve_name
from typing import Any

from stillroom.errors import ModelError, SettingError
from stillroom.methods.contract import Method, Processor, Tuning
from stillroom.methods.model import TASKS, Model, Task

ENTRY_POINT_GROUP = "stillroom.methods"

# Imported on use: the default detector must not pay for scikit-learn.
_DETECTORS = {
    "coherent": "stillroom.detect.coherent.method:Coherent",
    "correlation-svm": "stillroom.detect.correlation_svm:CorrelationSvm",
    "pads": "stillroom.detect.pads:Pads",
    "sied": "stillroom.detect.sied:Sied",
    "fimd": "stillroom.detect.fimd:Fimd",
    "r-pmd": "stillroom.detect.r_pmd:RPmd",
    "widetect": "stillroom.detect.widetect:WiDetect",
}
_RECOGNISERS = {
    "ensemble": "stillroom.recognise.ensemble:Ensemble",
    "pca-kalman": "stillroom.recognise.pca_kalman:PcaKalman",
}


def default_method(task: Task) -> str:
    return next(iter(_built_in(task)))


def method_names(task: Task) -> list[str]:
    """The default first, and other packages' methods last. A broken one is logged and left out."""
    names = list(_built_in(task))
    for name in _added():
        try:
            names += [name] if task in _load(name).tasks else []
        except SettingError as error:
            logging.getLogger("stillroom").warning("stillroom: %s", error)
    return names


def find_method(method: "str | Method[Any] | None", task: Task | None = None) -> Method[Any]:
    """By name, or the task's default. With a task, a method for another one is refused."""
    if not isinstance(method, Method):
        name = default_method(task or "intrusion") if method is None else method
        if not isinstance(name, str) or not _target(name):
            known = method_names(task) if task else [*_DETECTORS, *_RECOGNISERS, *_added()]
            raise SettingError(f"unknown method {name!r}; choose from {', '.join(known)}")
        method = _load(name)
    if task and task not in method.tasks:
        known = method_names(task)
        raise SettingError(f"{method.name} is not for {task}; choose from {', '.join(known)}")
    return method


def method_of(model: Model) -> Method[Any]:
    if not isinstance(model, Model):
        raise ModelError(f"{model!r} is not a model; load_model() reads one from a file")
    try:
        return find_method(model.method, model.task)
    except SettingError as error:
        raise ModelError(
            f"{error}; a newer Stillroom or another package may have trained this model"
        ) from error


def start_processor(model: Model, tuning: Tuning | None = None) -> Processor[Any]:
    """A fresh processor for a model of any task and method."""
    return method_of(model).start(model, tuning or Tuning())


def checked_task(task: Task) -> Task:
    if not isinstance(task, str) or task not in TASKS:
        raise SettingError(f"unknown task {task!r:.40}; choose from {', '.join(TASKS)}")
    return task


def _built_in(task: Task) -> dict[str, str]:
    return _DETECTORS if checked_task(task) == "intrusion" else _RECOGNISERS


def _target(name: str) -> str | None:
    return _DETECTORS.get(name) or _RECOGNISERS.get(name) or _added().get(name)


@cache
def _added() -> dict[str, str]:
    from importlib.metadata import entry_points

    ours = _DETECTORS | _RECOGNISERS
    points = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point.value for point in points if point.name not in ours}


@cache
def _load(name: str) -> Method[Any]:
    target = str(_target(name))
    try:
        method = resolve_name(target)()
    except Exception as error:  # Another package's code may raise anything.
        raise SettingError(f"the method {name} ({target}) cannot be loaded: {error!r}") from error
    if not isinstance(method, Method):
        raise SettingError(f"the method {name} ({target}) is not a subclass of Method")
    method.name = name
    return method
