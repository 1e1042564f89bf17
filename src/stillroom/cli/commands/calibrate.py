"""`stillroom calibrate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.detecting import MethodOption, ModelOption, ModeOption, read_blocks
from stillroom.cli.output import (
    JsonOption,
    for_each_file,
    print_json,
    print_table,
    printable,
)
from stillroom.errors import SettingError

if TYPE_CHECKING:
    from stillroom.evaluate.calibration import Calibration, QuietRecording
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    files: Annotated[
        list[str], typer.Argument(metavar="QUIET_FILE...", help="Recordings with nobody moving.")
    ],
    max_per_hour: Annotated[
        float, typer.Option(metavar="RATE", help="The false alarms per hour that you accept.")
    ] = 0.1,
    mode: ModeOption = "away",
    method: MethodOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Measure false alarms in your empty home, and find the sensitivity that suits it."""
    from stillroom.detect.methods import new_detector
    from stillroom.evaluate.calibration import calibrate, watch_empty_home
    from stillroom.store.models import load_model

    if not 0 < max_per_hour < float("inf"):
        raise SettingError(f"--max-per-hour must be above 0, not {max_per_hour:g}")
    loaded = load_model(model) if model else None
    new_detector(method, model=loaded, mode=mode)  # one refusal, not one per file
    recordings: dict[str, QuietRecording] = {}

    def listen_to(name: str) -> None:
        blocks = read_blocks(name, options)
        recordings[name] = watch_empty_home(blocks, method=method, model=loaded, mode=mode)
        if not as_json:
            _print_movements(name, recordings[name])

    try:
        for_each_file(files, listen_to)
    finally:
        if recordings:
            result = calibrate(list(recordings.values()), max_per_hour)
            (_print_as_json if as_json else _print_advice)(recordings, result)


def _print_movements(name: str, recording: "QuietRecording") -> None:
    for start_s, end_s in recording.movements:
        print(f"{printable(name)}: someone moved from {start_s:.0f} to {end_s:.0f} s; left out.")
    for seen in recording.seen:
        print(f"{printable(name)}: saw {seen}")


def _print_as_json(recordings: "dict[str, QuietRecording]", result: "Calibration") -> None:
    together = {
        "quiet_s": result.quiet_s,
        "max_per_hour": result.max_per_hour,
        "sensitivity": result.sensitivity,
        "confirmed": result.confirmed,
        "hours_to_confirm": result.hours_to_confirm,
        "levels": [{**lv._asdict(), "per_hour": lv.per_hour._asdict()} for lv in result.levels],
    }
    for name, recording in recordings.items():
        own = {"file": name, "duration_s": recording.duration_s, "quiet_s": recording.quiet_s}
        movements = [span._asdict() for span in recording.movements]
        print_json({**own, "movements": movements, "seen": recording.seen, "calibration": together})


def _print_advice(recordings: "dict[str, QuietRecording]", result: "Calibration") -> None:
    moved = any(recording.movements for recording in recordings.values())
    header = [
        "sensitivity",
        "false alarms",
        "per hour (95% interval)",
        "motion events",
        "if nobody moved",
    ]
    rows = [
        [
            f"{lv.sensitivity:g}",
            str(lv.alarms),
            lv.per_hour.text(2),
            str(lv.motions),
            str(lv.alarms_in_all),
        ]
        for lv in result.levels
    ]
    print(f"{result.quiet_s / 60:.1f} quiet minutes.")
    print_table(header if moved else header[:-1], [row if moved else row[:-1] for row in rows])
    asked = f"at most {result.max_per_hour:g} false alarms per hour"
    if result.sensitivity is None:
        print(f"No sensitivity gives {asked}. Look for a fan, a curtain or a pet near the link.")
    elif result.confirmed:
        print(f"Use sensitivity {result.sensitivity:g}: it gives {asked}, with 95% confidence.")
    else:
        print(
            f"Use sensitivity {result.sensitivity:g}: it gave {asked} here. To be confident of "
            f"that rate takes {result.hours_to_confirm:.1f} quiet hours without an alarm."
        )
    if moved:
        print(
            "If you are sure that nobody moved, something else does, and it will set the alarm off."
        )
