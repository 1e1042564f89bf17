"""The table of scenes that have a name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stillroom.errors import SettingError
from stillroom.simulate.flat_scenes import HOME_SCENES, TABLE_2
from stillroom.simulate.grid_scenes import EMPTY, GRID_ACTIONS, campus_room, grid_scene
from stillroom.simulate.room import Room
from stillroom.simulate.simulation import Recording, Scene, Simulation

GRID_SCENES: dict[str, tuple[str, Callable[[Room], Scene]]] = {
    "actions": (
        "two people do nine actions in one cell, four times",
        lambda room: grid_scene(
            room, actions=[*GRID_ACTIONS, EMPTY], cells=[8], trials=4, subjects=2
        ),
    ),
    "cells": (
        "someone stands in each of 20 cells, four times",
        lambda room: grid_scene(room, actions=["static"], trials=4, label="cell"),
    ),
    "actions-in-cells": (
        "someone does eight actions in each of 20 cells",
        grid_scene,
    ),
}


def find_scene(name: str, /, **layout: Any) -> Scene:
    """`layout` holds the arguments of `campus_room`, for the scenes on the grid."""
    if name in GRID_SCENES:
        description, build = GRID_SCENES[name]
        return replace(build(campus_room(**layout)), name=name, description=description)
    for scene in (*HOME_SCENES, *TABLE_2):
        if scene.name == name:
            if layout:
                raise SettingError(
                    f"{name} plays in a fixed flat; the room, placement, distance and access "
                    f"points can be chosen for {', '.join(GRID_SCENES)}"
                )
            return scene
    names = [*(scene.name for scene in HOME_SCENES), *GRID_SCENES, "table2-1 to table2-14"]
    raise SettingError(f"unknown scene {name!r}; choose from {', '.join(names)}")


def all_scenes() -> list[Scene]:
    return [*HOME_SCENES, *map(find_scene, GRID_SCENES), *TABLE_2]


def simulate(scene: str | Scene, **options: Any) -> Recording:
    """A whole scene in memory. The options are those of `Simulation`.

    >>> recording = simulate("break-in", radio="intel", seconds=30, seed=1)
    >>> recording.capture.csi.shape[1:], [truth.label for truth in recording.truths]
    ((6, 30), ['empty', 'motion', 'empty'])
    """
    return Simulation(find_scene(scene) if isinstance(scene, str) else scene, **options).record()
