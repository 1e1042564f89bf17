"""A simulation on disk: a capture in its radio's own format, and its rows in a label file."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError, SettingError, StoreError
from stillroom.files import holds_data, write_atomically
from stillroom.formats import open_capture
from stillroom.formats.writing import Encoder
from stillroom.labels import Label, read_labels, write_labels
from stillroom.simulate.radios import RADIOS
from stillroom.simulate.simulation import Simulation, Truth

SIMULATED_LABEL_FILE = "simulated-labels.csv"


def save(
    simulation: Simulation,
    folder: Path,
    stem: str,
    on_progress: Callable[[float, float], None] = lambda done, total: None,
) -> tuple[Path, int]:
    """Write the capture, and return its path and its number of packets.

    The folder's label file keeps its rows about other captures, so a data set can grow run by run.
    """
    radio = simulation.radio
    if len(simulation.scene.room.senders) > 1 and not radio.names_sender:
        able = " or ".join(name for name, other in RADIOS.items() if other.names_sender)
        raise SettingError(
            f"{radio.format} files cannot tell access points apart; choose the radio {able}"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{folder}: cannot be made a folder: {error.strerror}") from error
    path, label_file = folder / f"simulated-{stem}{radio.suffix}", folder / SIMULATED_LABEL_FILE
    if holds_data(path) and not _is_simulated(path):
        raise StoreError(f"{path}: exists, and is no simulated capture; choose another folder")
    earlier = read_labels(label_file) if label_file.exists() else []

    encoder, packets = Encoder(radio.format), 0
    silences = [(-math.inf, math.inf)]
    with write_atomically(path) as file:
        for blocks in simulation.steps():
            if blocks:
                # Senders take turns on the air, and a file's clock must not run backwards.
                time_s = np.concatenate([block.time_s for block in blocks])
                order = np.argsort(time_s, kind="stable")
                records = [record for block in blocks for record in encoder.records(block)]
                file.write(encoder.encode(blocks[0][:0]))  # the file's header, the first time
                file.write(b"".join([records[index] for index in order.tolist()]))
                packets += len(records)
                silences[-1:] = _silences(silences[-1][0], time_s[order])
            on_progress(simulation.now_s, simulation.seconds)
    labels = [label for label in earlier if label.path != path.absolute()] + [
        _label(truth, simulation, path)
        for truth in simulation.truths
        # A span that fell wholly into a gap could be used for nothing.
        if not any(from_s < truth.start_s and truth.end_s <= to_s for from_s, to_s in silences)
    ]
    if labels:
        write_labels(labels, label_file)
    return path, packets


def _is_simulated(path: Path) -> bool:
    try:
        with open_capture(path, timed=False) as file:
            return next(iter(file)).stream.simulated
    except CaptureError:
        return False


def _silences(latest_s: float, time_s: NDArray[np.float64]) -> list[tuple[float, float]]:
    """The long waits between packets, ending with the one that the last packet begins."""
    edges_s = np.concatenate([[latest_s], time_s, [math.inf]])
    return [(edges_s[i], edges_s[i + 1]) for i in np.flatnonzero(np.diff(edges_s) > 1)]


def _label(truth: Truth, simulation: Simulation, path: Path) -> Label:
    disturbances = " ".join(sorted(simulation.disturbances))
    return Label(
        path=path,
        label=truth.label,
        start_s=truth.start_s,
        end_s=truth.end_s,
        x_m=truth.place.x_m if truth.place else None,
        y_m=truth.place.y_m if truth.place else None,
        groups={
            "source": "simulated",
            "scene": simulation.scene.name,
            "seed": str(simulation.seed),
            **({"disturbances": disturbances} if disturbances else {}),
            **simulation.scene.groups,
            **dict(truth.groups),
        },
    )
