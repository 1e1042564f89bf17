"""The PCA-Kalman paper's three rooms, its grid of 20 cells, and the actions done on it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from stillroom.errors import SettingError
from stillroom.simulate.body import Script
from stillroom.simulate.person import SEAT_M, STANDING_ERROR_M, STANDING_HIP_M, Person
from stillroom.simulate.room import Position, Room
from stillroom.simulate.simulation import Scene, SceneContents, Truth

# Width and depth in metres are the paper's; it says only that the hall is the emptiest.
ROOMS = {"laboratory": (9.0, 8.0, 40), "meeting-room": (6.0, 4.0, 20), "hall": (10.0, 9.0, 8)}
PLACEMENTS = ("los", "nlos", "wall")
GRID_COLUMNS, GRID_ROWS = 5, 4
CELLS = range(1, GRID_COLUMNS * GRID_ROWS + 1)
MAX_ACCESS_POINTS = 4
SHORTEST_LINK_M = 1.0
NEXT_ROOM_M = 2.0

ACTION_CLIP_S = 4.0
BETWEEN_CLIPS_S = 4.0
"""Time between clips to get up, reach the next cell and take up the starting pose."""


def _static(person: Person) -> None:
    """Stand still."""


def _sit(person: Person) -> None:
    person.move(0.7, hip_m=0.75, lean=0.5, thighs=0.8)
    person.move(0.8, hip_m=SEAT_M, lean=-0.1, thighs=np.pi / 2)


def _stand(person: Person) -> None:
    person.move(0.5, lean=0.6)
    person.move(0.9, hip_m=STANDING_HIP_M, lean=0, thighs=0)


def _squat(person: Person) -> None:
    person.move(0.9, hip_m=0.4, lean=0.5, thighs=1.3, left_arm=1.2, right_arm=1.2)
    person.move(0.9, hip_m=STANDING_HIP_M, lean=0, thighs=0, left_arm=0, right_arm=0)


def _jump(person: Person) -> None:
    for _ in range(2):
        person.move(0.3, hip_m=0.75, lean=0.3, thighs=0.5, left_arm=-0.5, right_arm=-0.5)
        height_m = STANDING_HIP_M + person.rng.uniform(0.2, 0.35)
        person.move(0.3, hip_m=height_m, lean=0, thighs=0, left_arm=1.5, right_arm=1.5)
        person.move(0.3, hip_m=STANDING_HIP_M, left_arm=0, right_arm=0)


def _walk(person: Person) -> None:
    """A few steps out and back."""
    start, bearing = person.place, person.rng.uniform(0, 2 * np.pi)
    person.walk_to(
        Position(start.x_m + 0.7 * np.cos(bearing), start.y_m + 0.7 * np.sin(bearing)), 0.6
    )
    person.walk_to(start, 0.6)


def _wave(person: Person) -> None:
    person.move(0.5, right_arm=2.5)
    for side in (1, -1, 1, -1):
        person.move(0.3, wave_m=side * person.rng.uniform(0.15, 0.25))
    person.move(0.5, right_arm=0, wave_m=0)


def _turn(person: Person) -> None:
    person.move(2.0, heading=person.final("heading") + 2 * np.pi * person.rng.choice([-1, 1]))


def _fall(person: Person) -> None:
    """Forwards or backwards, and stay down."""
    way, heading = person.rng.choice([-1, 1]), person.final("heading")
    x_m, y_m = person.place + 0.6 * way * np.array([np.cos(heading), np.sin(heading)])
    flat = way * np.pi / 2
    person.move(0.3, lean=0.2 * flat, left_arm=1.0, right_arm=1.0)
    person.move(0.6, x_m=x_m, y_m=y_m, hip_m=0.15, lean=flat, thighs=-flat)


GRID_ACTIONS: dict[str, Callable[[Person], None]] = {
    "static": _static,
    "stand": _stand,
    "sit": _sit,
    "squat": _squat,
    "jump": _jump,
    "walk": _walk,
    "wave": _wave,
    "turn": _turn,
    "fall": _fall,
}
PAPER_ACTIONS = tuple(action for action in GRID_ACTIONS if action != "fall")
EMPTY = "empty"


def campus_room(
    name: str = "meeting-room",
    placement: str = "los",
    *,
    distance_m: float | None = None,
    access_points: int = 1,
) -> Room:
    """The link runs across the grid (`los`), beside it (`nlos`), or from the next room (`wall`).

    `distance_m` is between the first sender and the receiver; further senders are in corners.
    """
    if name not in ROOMS:
        raise SettingError(f"unknown room {name!r}; choose from {', '.join(ROOMS)}")
    if placement not in PLACEMENTS:
        raise SettingError(f"unknown placement {placement!r}; choose from {', '.join(PLACEMENTS)}")
    if not 1 <= access_points <= MAX_ACCESS_POINTS:
        raise SettingError(f"there are 1 to {MAX_ACCESS_POINTS} access points, not {access_points}")
    width_m, depth_m, furniture = ROOMS[name]
    y_m = 0.25 if placement == "nlos" else depth_m / 2
    longest_m = width_m + 0.3 if placement == "wall" else width_m - 0.4
    distance_m = width_m - 1 if distance_m is None else distance_m
    if not SHORTEST_LINK_M <= distance_m <= longest_m:
        raise SettingError(
            f"the link here can be {SHORTEST_LINK_M:g} to {longest_m:g} m long, not {distance_m:g}"
        )
    sender_x_m = width_m + 0.5 if placement == "wall" else (width_m + distance_m) / 2
    corner_x_m = sender_x_m if placement == "wall" else width_m - 0.3
    senders = (
        Position(sender_x_m, y_m),
        Position(corner_x_m, depth_m - 0.3),
        Position(corner_x_m - 0.1, 0.4),
        Position(sender_x_m + 1, depth_m / 4)
        if placement == "wall"
        else Position(0.3, depth_m - 0.3),
    )
    return Room(
        width_m=width_m + NEXT_ROOM_M * (placement == "wall"),
        depth_m=depth_m,
        senders=senders[:access_points],
        receiver=Position(sender_x_m - distance_m, y_m),
        furniture=furniture,
        wall_x_m=width_m if placement == "wall" else None,
    )


def cell_place(room: Room, cell: int) -> Position:
    """The centre of a cell. They are squares, numbered from 1 along x, in mid-room."""
    width_m = room.wall_x_m or room.width_m
    side_m = min((width_m - 2) / GRID_COLUMNS, (room.depth_m - 0.8) / GRID_ROWS)
    row, column = divmod(cell - 1, GRID_COLUMNS)
    return Position(
        round(width_m / 2 + side_m * (column - (GRID_COLUMNS - 1) / 2), 3),
        round(room.depth_m / 2 + side_m * (row - (GRID_ROWS - 1) / 2), 3),
    )


def grid_scene(
    room: Room,
    *,
    actions: Sequence[str] = PAPER_ACTIONS,
    cells: Sequence[int] = CELLS,
    trials: int = 1,
    subjects: int = 1,
    label: str = "action",
    pause_s: float = 0.0,
) -> Scene:
    """One continuous recording in which each subject does each action in each cell.

    Each clip of `ACTION_CLIP_S` is labelled by its `"action"` or its `"cell"`. Its groups are
    `action`, `cell`, `subject` and `trial`. The action `"empty"` has nobody in the room. Between
    clips people walk from cell to cell, unlabelled; `pause_s` of empty room follows each trial.
    """
    if unknown := set(actions) - {*GRID_ACTIONS, EMPTY}:
        choices = ", ".join((*GRID_ACTIONS, EMPTY))
        raise SettingError(f"unknown action {min(unknown)!r}; choose from {choices}")
    if outside := [cell for cell in cells if cell not in CELLS]:
        raise SettingError(f"the cells are numbered from 1 to {len(CELLS)}, not {outside[0]!r}")
    if label not in ("action", "cell"):
        raise SettingError(f"label is 'action' or 'cell', not {label!r}")
    clips = list(product(range(1, trials + 1), range(1, subjects + 1), cells, actions))
    if not clips:
        raise SettingError("a grid scene needs at least one action, cell, trial and subject")
    return Scene(
        name="grid",
        description="actions on a grid",
        room=room,
        seconds=len(clips) * (BETWEEN_CLIPS_S + ACTION_CLIP_S) + (trials - 1) * pause_s,
        populate=partial(_populate, room=room, clips=clips, label=label, pause_s=pause_s),
        radio="atheros",
    )


def _populate(
    contents: SceneContents,
    *,
    room: Room,
    clips: list[tuple[int, int, int, str]],
    label: str,
    pause_s: float,
) -> None:
    def script(person: Person, subject: int) -> Script:
        for index, (trial, who, cell, action) in enumerate(clips):
            if who != subject:
                continue
            start_s = (
                index * (BETWEEN_CLIPS_S + ACTION_CLIP_S) + BETWEEN_CLIPS_S + (trial - 1) * pause_s
            )
            place = cell_place(room, cell)
            _wait_until(person, start_s - BETWEEN_CLIPS_S)
            _get_ready(person, place, action)
            _wait_until(person, start_s + person.rng.uniform(0.3, 0.9))
            GRID_ACTIONS.get(action, _static)(person)
            _wait_until(person, start_s + ACTION_CLIP_S)
            if index + 1 < len(clips) and clips[index + 1][:2] != (trial, who):
                person.move(0.3, presence=0)
            names = {"action": action, "cell": f"cell-{cell:02}"}
            groups = (*names.items(), ("subject", f"s{who}"), ("trial", str(trial)))
            name, where = (EMPTY, None) if action == EMPTY else (names[label], place)
            contents.truths.append(Truth(name, start_s, start_s + ACTION_CLIP_S, where, groups))
            yield

    for subject in sorted({who for _, who, _, _ in clips}):
        person = contents.person(build=subject)
        contents.scripts[person] = script(person, subject)


def _get_ready(person: Person, place: Position, action: str) -> None:
    if action == EMPTY:
        person.move(1.0, presence=0)
        return
    spot = Position(*(place + person.rng.normal(0, STANDING_ERROR_M, 2)))
    if person.final("hip_m") < 0.9 * STANDING_HIP_M:
        person.move(0.8, hip_m=STANDING_HIP_M, lean=0, thighs=0, left_arm=0, right_arm=0)
    if not person.final("presence"):
        person.appear(spot)
    if (distance_m := math.dist(person.place, spot)) > 0.3:
        person.walk_to(spot, max(1.0, distance_m / 1.7), presence=1)
    facing = person.rng.normal(0, 0.15) + person.nearest_heading(0)
    seated = {"hip_m": SEAT_M, "thighs": np.pi / 2} if action == "stand" else {}
    person.move(0.8, x_m=spot.x_m, y_m=spot.y_m, heading=facing, presence=1, **seated)


def _wait_until(person: Person, time_s: float) -> None:
    if time_s > person.free_at_s:
        person.wait(time_s - person.free_at_s)
