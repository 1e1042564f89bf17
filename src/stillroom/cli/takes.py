"""The dialogue of `stillroom record`: wait for the radio, count down, record, save, report."""

import math
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stillroom.capture import LEAST_RATE_HZ, Capture
from stillroom.cli.output import complain, print_json, printable, progress
from stillroom.errors import SettingError, SourceError, StoreError
from stillroom.labels import Label, append_labels, column_name
from stillroom.sources import Hub, Source
from stillroom.sources.listening import listen_for
from stillroom.sources.recording import SavedFile, TakeWriter

SUFFIXES = (".npz", ".mat", ".csv")
LABELLED_TAKE_S = 30.0
FIRST_PACKET_S = 10.0
OWN_COLUMNS = ("path", "label", "start_s", "end_s", "x_m", "y_m", "take", "sender")
INSTRUCTIONS = {
    "empty": "everyone leaves the room",
    "motion": "walk about the room",
    "resting": "lie down as you would to sleep",
    "still": "sit or stand without moving",
}


def parse_labels(labels: Sequence[str], groups: Sequence[str]) -> list[Label]:
    """From `--label NAME[@X_M,Y_M]` and `--group NAME=VALUE`. The paths are filled in later.

    >>> [label] = parse_labels(["sofa@1.5,2"], ["site=hall"])
    >>> label.label, label.x_m, label.y_m, label.groups
    ('sofa', 1.5, 2.0, {'site': 'hall'})
    """
    columns = {}
    for group in groups:
        title, equals, value = group.partition("=")
        if not equals or column_name(title) in ("", *OWN_COLUMNS):
            raise SettingError(f"--group {group}: write NAME=VALUE, with a name such as site")
        columns[column_name(title)] = value.strip()
    if groups and not labels:
        raise SettingError("--group goes with --label")
    number = r"\s*(-?\d{1,6}(?:\.\d+)?)\s*"
    parsed = []
    for text in labels:
        match = re.fullmatch(rf"\s*([^@\s][^@]*?)\s*(?:@{number},{number})?", text)
        if not match or not text.isprintable():
            raise SettingError(
                f"--label {text!r}: write a name, or NAME@X_M,Y_M such as sofa@1.5,2"
            )
        x_m, y_m = (None if each is None else float(each) for each in match.groups()[1:])
        parsed.append(Label(path=Path(), label=match[1], x_m=x_m, y_m=y_m, groups=columns))
    return parsed


def record(
    source: Source,
    output: Path,
    labels: Sequence[Label],
    *,
    seconds: float | None,
    countdown_s: int,
    as_json: bool,
) -> None:
    """Ctrl-C, SIGTERM or SIGHUP ends the take that is running; what it holds is saved."""
    is_file = output.suffix.lower() in SUFFIXES
    folder = output.parent if is_file else output
    if is_file and output.exists():
        raise StoreError(f"{output}: exists already; choose another name")
    _check_writable(folder)
    label_file = folder / "labels.csv"
    if labels and output.name.casefold() == label_file.name:
        raise SettingError(f"{output}: the labels go there; choose another name")
    if labels and label_file.exists():
        append_labels([], label_file)  # A damaged file is refused now, not after the take.

    with Hub({"": source}) as hub:
        ear = _Ear(hub, source)
        early = ear.wait_for_packets()
        plan: Sequence[Label | None] = labels
        for label in plan or [None]:
            if label and countdown_s:
                _count_down(ear, label, countdown_s)
                early = []
            if ear.is_stopped:
                break
            name = re.sub(r"\W+", "-", label.label)[:40].strip("-") if label else "capture"
            path = output if is_file else folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}.npz"
            length_s = seconds or (LABELLED_TAKE_S if label else math.inf)
            files = _take(ear, path, early, length_s)
            early = []
            if label:
                append_labels(_rows(label, files), label_file)
            _report(files, label, as_json)
    health = source.health
    if health.skipped or health.dropped:
        complain(f"{health.skipped} damaged records skipped, {health.dropped} dropped")
    if labels and label_file.exists():
        _say(f"The labels are in {label_file}.")


class _Ear:
    """Reads the source all the time, so that a take never starts with stale packets."""

    def __init__(self, hub: Hub, source: Source) -> None:
        self.source = source
        self.is_stopped = False
        self._hub = hub
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        self._terminals = [number for number in (1, 2) if os.isatty(number)]
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._hang_up)

    def ticks(self, seconds: float) -> Iterator[tuple[float, list[Capture]]]:
        for tick in listen_for(self._hub, seconds):
            yield tick
            if self.is_stopped:
                return

    def wait_for_packets(self) -> list[Capture]:
        for _, blocks in self.ticks(FIRST_PACKET_S):
            if blocks:
                return blocks
        raise self.nothing_recorded()

    def nothing_recorded(self) -> SourceError:
        cause = "stopped" if self.is_stopped else self.source.why_no_packets()
        return SourceError(f"{self.source.address.url}: nothing was recorded: {cause}")

    def _stop(self, *cause: object) -> None:
        self.is_stopped = True

    def _hang_up(self, *cause: object) -> None:
        """Printing to a terminal that has gone would fail before the take is saved."""
        self._stop()
        with Path(os.devnull).open("wb") as nowhere:
            for number in self._terminals:
                os.dup2(nowhere.fileno(), number)


def _count_down(ear: _Ear, label: Label, countdown_s: int) -> None:
    instruction = INSTRUCTIONS.get(label.label.casefold(), "get into place")
    _say(f"Next is '{label.label}': {instruction}. Recording starts in {countdown_s} s.")
    announced_s = countdown_s
    for elapsed_s, _ in ear.ticks(countdown_s):
        left_s = math.ceil(countdown_s - elapsed_s)
        if left_s < announced_s and (left_s <= 3 or left_s % 5 == 0):
            announced_s = left_s
            _say(f"{left_s}...")


def _take(ear: _Ear, path: Path, early: list[Capture], seconds: float) -> list[SavedFile]:
    is_timed = math.isfinite(seconds)
    _say(f"Recording for {seconds:g} s." if is_timed else "Recording until Ctrl-C.", ring=True)
    take = TakeWriter(path)
    for block in early:
        take.add(block)
    last_problem = None
    with progress("Recording") as advance:
        for elapsed_s, blocks in ear.ticks(seconds):
            for block in blocks:
                take.add(block)
            advance(elapsed_s, seconds if is_timed else None)
            problem = None if ear.source.health.ended else ear.source.problem
            if problem and problem != last_problem:
                complain(problem)
            last_problem = problem
    take.save()
    if not take.saved:
        raise ear.nothing_recorded()
    _say("Done.", ring=True)
    return take.saved


def _rows(label: Label, files: list[SavedFile]) -> Iterator[Label]:
    """One row per sender and part. A passer-by's few packets would spoil training."""
    for file in files:
        is_steady = file.packets >= LEAST_RATE_HZ * max(files[0].duration_s, 1.0)
        if file is files[0] or (file.is_main and is_steady):
            groups = {**label.groups, "take": files[0].path.stem, "sender": file.stream.sender}
            yield replace(label, path=file.path, groups=groups)


def _report(files: list[SavedFile], label: Label | None, as_json: bool) -> None:
    for path, stream, packets, duration_s, _ in files:
        if as_json:
            facts = {"stream": stream.name, "packets": packets, "duration_s": duration_s}
            print_json({"file": str(path), "label": label and label.label, **facts})
        else:
            line = f"{path}: {packets} packets of {stream.name} in {duration_s:.1f} s"
            print(printable(line), flush=True)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StoreError(f"{folder}: cannot write there: {error.strerror}") from error


def _say(text: str, *, ring: bool = False) -> None:
    """The bell tells someone who cannot see the screen."""
    bell = "\a" if ring and sys.stderr.isatty() else ""
    print(bell + printable(text), file=sys.stderr, flush=True)
