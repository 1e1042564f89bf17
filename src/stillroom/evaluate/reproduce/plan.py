"""Which experiments there are, and which of them a run is made of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from stillroom.errors import LabelError, SettingError
from stillroom.evaluate.reproduce import correlation, grid, pca_kalman
from stillroom.evaluate.reproduce.study import Study
from stillroom.evaluate.reproduce.tables import PaperTable
from stillroom.formats import ReadOptions
from stillroom.labels import read_labels
from stillroom.methods.model import Task
from stillroom.store.recordings import RecordingReader

Run = Callable[[], Iterator[PaperTable]]

ON_INTRUSION_LABELS = {
    "intruders": correlation.intruders,
    "window": correlation.window,
    "sleeper": correlation.sleeper,
}
ON_THE_GRID = {
    "rooms": grid.rooms,
    "distance": grid.distances,
    "access-points": grid.access_points,
    "detection": grid.areas,
    "packets": grid.packets_on_grid,
    "settings": grid.settings_on_grid,
}
EXPERIMENTS = (*ON_INTRUSION_LABELS, *ON_THE_GRID, "recognition")


def simulated_steps(seed: int) -> dict[str, Run]:
    study = correlation.simulated_study(seed=seed)
    return {
        **{name: partial(run, study) for name, run in ON_INTRUSION_LABELS.items()},
        **{name: partial(run, seed) for name, run in ON_THE_GRID.items()},
    }


def labelled_steps(task: Task, path: Path, options: ReadOptions) -> dict[str, Run]:
    """Reads the labels and the first recording now, so that a mistake shows before the work."""
    labels = read_labels(path)
    read = RecordingReader(options)
    simulated = any(stream.stream.simulated for stream in read(labels[0]))
    by = "time" if task == "intrusion" else None
    study = Study(labels=labels, read=read, by=by, simulated=simulated, origin=path.name)
    if task != "intrusion":
        return {
            "recognition": partial(pca_kalman.recognition, task, study),
            "settings": partial(pca_kalman.sweep_settings, task, study),
        }
    for label in labels:
        _ = label.motion  # refuses a label that is not about intrusion
    if not study.sites("empty") and not study.sites("resting"):
        raise LabelError(f"{path}: no site has both motion and either empty or resting spans")
    return {
        **{name: partial(run, study) for name, run in ON_INTRUSION_LABELS.items()},
        "detection": partial(pca_kalman.detection, study),
        "packets": partial(pca_kalman.packets_by_site, study),
    }


def plan(
    files: Mapping[Task, Sequence[Path]],
    *,
    experiments: Sequence[str] = (),
    simulator: bool = True,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> dict[str, Run]:
    """Every step that the sources allow, or only those of the named experiments."""
    if unknown := set(experiments) - set(EXPERIMENTS):
        choices = ", ".join(EXPERIMENTS)
        raise SettingError(f"unknown experiment {min(unknown)!r}; choose from {choices}")
    sources = {"the simulator": simulated_steps(seed)} if simulator else {}
    for task, paths in files.items():
        for path in paths:
            sources[f"{path} ({task})"] = labelled_steps(task, path, options or ReadOptions())
    if chosen := {
        f"{name} on {source}": run
        for source, steps in sources.items()
        for name, run in steps.items()
        if not experiments or name in experiments
    }:
        return chosen
    raise SettingError(
        "there is nothing to run these experiments on; give --intrusion, --activity or --location"
    )
