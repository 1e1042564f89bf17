"""`stillroom simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from stillroom.cli.output import JsonOption, print_json, print_table, printable, progress
from stillroom.errors import SettingError

_GRID = "Scenes on the grid"
_FILE_SUFFIXES = (".csv", ".dat", ".pcap", ".npz", ".mat", ".txt")


def command(
    scenes: Annotated[
        list[str] | None,
        typer.Argument(metavar="SCENE...", help="Without one, list them. `table2` is all 14."),
    ] = None,
    output: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the captures and their label file go.")
    ] = Path("simulated"),
    radio: Annotated[
        str | None, typer.Option(metavar="NAME", help="esp32, intel, nexmon or atheros.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Packets per second, from 2 to 1000.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="How long each scene runs.")] = None,
    faults: Annotated[
        str,
        typer.Option(
            metavar="LIST",
            help="Any of noise, quantisation, gain, phase, jitter, loss, drift (together: "
            "everyday), interference, channel, streams, gaps; or all, none, no-NAME.",
        ),
    ] = "everyday",
    disturbances: Annotated[
        str,
        typer.Option(
            metavar="LIST",
            help="Things that are not people, such as fan, curtain, cat or jammer. "
            "They are listed with the scenes.",
        ),
    ] = "none",
    seed: Annotated[int, typer.Option(min=0, help="Decides what people and faults do.")] = 0,
    room_seed: Annotated[int, typer.Option(min=0, help="Decides where the furniture is.")] = 0,
    as_json: JsonOption = False,
    room: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="meeting-room, laboratory or hall.", rich_help_panel=_GRID
        ),
    ] = None,
    placement: Annotated[
        str | None,
        typer.Option(
            metavar="los|nlos|wall",
            help="The link runs across the grid, beside it, or through a wall.",
            rich_help_panel=_GRID,
        ),
    ] = None,
    distance: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The link's length.", rich_help_panel=_GRID),
    ] = None,
    access_points: Annotated[
        int | None, typer.Option(metavar="1-4", help="How many senders.", rich_help_panel=_GRID)
    ] = None,
) -> None:
    """Write simulated captures in a radio's own format, with a label file."""
    from stillroom.simulate import Simulation, find_scene
    from stillroom.simulate.flat_scenes import TABLE_2
    from stillroom.simulate.saving import SIMULATED_LABEL_FILE, save

    if not scenes:
        _list_scenes(as_json)
        return
    if output.suffix.lower() in _FILE_SUFFIXES and not output.is_dir():
        raise SettingError(f"{output}: --output is a folder; `stillroom convert` changes formats")
    given = {
        "name": room and room.lower(),
        "placement": placement and placement.lower(),
        "distance_m": distance,
        "access_points": access_points,
    }
    layout = {name: value for name, value in given.items() if value is not None}
    chosen = [
        scene
        for name in map(str.lower, scenes)
        for scene in (TABLE_2 if name == "table2" and not layout else [find_scene(name, **layout)])
    ]
    # Variants of a scene get different names, so that they can share a folder.
    variant = [radio, room, placement, distance and f"{distance:g}m", rate and f"{rate:g}hz"]
    variant += [access_points and f"{access_points}ap", room_seed and f"room{room_seed}"]
    variant += [seed and f"seed{seed}"]
    for scene in chosen:
        simulation = Simulation(
            scene,
            radio=radio and radio.lower(),
            rate_hz=rate,
            seconds=seconds,
            faults=faults,
            disturbances=disturbances,
            seed=seed,
            room_seed=room_seed,
        )
        words = (scene.name, *sorted(simulation.disturbances), *variant)
        stem = "-".join(str(word).lower() for word in words if word)
        with progress(f"Simulating {scene.name}") as advance:
            path, packets = save(simulation, output, stem, advance)
        result = {
            "file": str(path),
            "labels": str(output / SIMULATED_LABEL_FILE),
            "simulated": True,
            "scene": scene.name,
            "format": simulation.radio.format,
            "records": packets,
            "duration_s": simulation.seconds,
            "faults": sorted(simulation.faults),
            "disturbances": [
                {"name": span.label, "start_s": span.start_s, "end_s": span.end_s}
                for span in simulation.disturbed
            ],
        }
        if as_json:
            print_json(result)
        else:
            line = f"{path}: {packets} simulated packets in {simulation.seconds:g} s"
            print(printable(f"{line} ({scene.description})"))
    if not as_json:
        print(printable(f"What happened when: {output / SIMULATED_LABEL_FILE}"))


def _list_scenes(as_json: bool) -> None:
    from stillroom.simulate import DISTURBANCES
    from stillroom.simulate.scenes import all_scenes

    if as_json:
        for scene in all_scenes():
            fields = ("name", "seconds", "radio", "description")
            print_json({field: getattr(scene, field) for field in fields})
        return
    rows = [[s.name, f"{s.seconds:g}", s.radio, s.description] for s in all_scenes()]
    print_table(["Scene", "Seconds", "Radio", "What is simulated"], rows)
    print()
    rows = [[name, kind.description] for name, kind in DISTURBANCES.items()]
    print_table(["Disturbance", "What it adds to any scene"], rows)
    print("\nFor example: stillroom simulate break-in --disturbances fan --output simulated")
