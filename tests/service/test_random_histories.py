"""Seeded random histories of the alarm, each step checked against a model of what must hold.

1. A walk in an armed zone ends in a stored incident and a stored alert, and nothing else does.
2. A sensor that cannot see is never quiet.
3. Nothing weakens an armed alarm without the PIN.
"""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from functools import partial
from math import inf

import pytest

from stillroom.errors import StillroomError
from stillroom.service.alarm.machine import ACTIONS
from stillroom.service.control.access import set_pin
from tests.service.stepped_system import BROKEN, FROZEN, QUIET, WALKING

PIN = "2718"
ENTRY_S = 3
ROOMS = ("hall", "lounge", "bedroom")
ARMED_ROOMS = {None: set(), "home": {"hall"}, "night": {"hall", "lounge"}, "away": set(ROOMS)}
ROOM_OF = {"hall": "hall", "living": "lounge", "upstairs": "bedroom"}
SETTINGS = {
    "alarm": {"exit_delay_s": 4, "entry_delay_s": ENTRY_S, "trigger_s": 150},
    "zone": [
        {"name": "living", "sensors": ["lounge"], "modes": ["night", "away"]},
        {"name": "upstairs", "sensors": ["bedroom"], "modes": ["away"]},
    ],
    "notify": {"urls": ["json://127.0.0.1:9/never-started"]},
}


def overwrite(path):
    path.write_bytes(random.Random(0).randbytes(path.stat().st_size))


DAMAGES = [
    lambda folder: os.truncate(folder / "state.db", 0),
    lambda folder: os.truncate(folder / "state.db", 4096),
    lambda folder: (folder / "state.db").unlink(),
    lambda folder: (folder / "state.db-wal").unlink(),
    lambda folder: overwrite(folder / "state.db"),
    lambda folder: overwrite(folder / "state.db-wal"),
    lambda folder: overwrite(folder / "spare.db.gz"),
]


class Home:
    def __init__(self, system, seed):
        self.system, self.random = system, random.Random(seed)
        self.boards = dict.fromkeys(ROOMS, QUIET)
        """None for one that sends nothing."""
        self.strangers = {room: {} for room in ROOMS}
        self.seen_s, self.walked_s = dict.fromkeys(ROOMS, -inf), dict.fromkeys(ROOMS, -inf)
        self.walked_while_armed, self.checked = set(), Counter()
        self.left_out = set()
        self.run(2)

    def step(self):
        steps = [self.walk, self.order, self.arm, self.meddle, self.mishap, self.fail_a_board]
        self.random.choice([*steps, self.walk, self.meet_a_stranger, self.wait, self.leave_out])()
        self.run(self.random.choice([0.1, 1, 5]))
        blamed = {n for i in self.system.incidents if i.kind == "intrusion" for n in i.sensors}
        assert blamed <= self.walked_while_armed
        assert set(self.system.state.left_out) == self.left_out

    def run(self, seconds, walking=None):
        levels = self.boards | ({walking: WALKING} if walking else {})
        senders = {
            room: self.strangers[room] | ({"board": level} if level else {})
            for room, level in levels.items()
        }
        self.system.run(seconds, **senders)
        for room, level in levels.items():
            if level in (QUIET, WALKING):
                self.seen_s[room] = self.system.steady_s
        self.check_sight()

    def check_sight(self):
        state = self.system.state
        for room in ROOMS:
            if self.system.steady_s - self.seen_s[room] > 4.3:
                self.checked["blind"] += 1
                assert state.sensors[room].state == "unavailable"
                assert {z.state for z in state.zones.values() if room in z.sensors} == {
                    "unavailable"
                }

    def walk(self):
        room, state = self.random.choice(ROOMS), self.system.state
        if self.boards[room] != QUIET or state.sensors[room].state != "quiet":
            return
        began_s, began_at, told = self.system.steady_s, self.system.wall_at, len(self.system.alerts)
        is_news = began_s - self.walked_s[room] > 62
        if room in ARMED_ROOMS[state.mode] - {ROOM_OF[zone] for zone in self.left_out}:
            self.walked_while_armed.add(room)
        self.run(2, walking=room)
        self.walked_s[room] = self.system.steady_s
        self.run(0.2)
        if room not in armed_rooms(state):
            return
        for _ in range(self.random.randrange(3)):  # The intruder tries to get away with it.
            self.random.choice([self.meddle, self.mishap, self.fail_a_board])()
        self.run(ENTRY_S + 0.2)
        self.checked["walks"] += 1
        incident = [
            i for i in self.system.incidents if i.kind == "intrusion" and room in i.sensors
        ][-1]
        assert incident.triggered
        assert (incident.ended_at or inf) > began_at
        alerts = self.system.alerts[told if is_news else 0 :]
        assert any(a.is_alarm and a.incident == incident.id and room in a.sensors for a in alerts)
        [[stored]] = self.system.store.query(
            "SELECT count(*) FROM notice WHERE title LIKE '%ALARM'"
        )
        assert stored == sum(alert.is_alarm for alert in self.system.alerts)

    def order(self):
        with suppress(StillroomError):  # The owner may have to wait after the wrong guesses.
            if self.system.command(self.random.choice(list(ACTIONS)), PIN).mode is None:
                self.left_out = set()

    def leave_out(self):
        zones = self.random.sample(list(ROOM_OF), self.random.randrange(2))
        with suppress(StillroomError):
            if self.system.state.mode is None:
                self.system.command("arm_away", leave_out=zones)
            else:
                self.system.parts.leave_out(zones, PIN)
            self.left_out = set(zones)
            self.checked["left out"] += len(zones)

    def arm(self):
        if self.system.state.mode is None:
            self.system.command(self.random.choice(["arm_home", "arm_night", "arm_away"]))

    def meddle(self):
        """Someone with the token or the broker's login, but not the PIN."""
        before, parts, choose = self.system.state, self.system.parts, self.random.choice
        if before.mode is None:
            return
        room, code = choose(ROOMS), choose([None] * 11 + ["0000"])
        more = [*self.left_out, choose(list(ROOM_OF))]
        attempts = [
            *[lambda: self.system.command(choose(list(ACTIONS)), code, choose(["web", "mqtt"]))]
            * 4,
            lambda: parts.leave_out(more, code),
            lambda: self.system.command(f"arm_{before.mode}", code, leave_out=more),
            lambda: self.system.settings.set_sensitivity(room, choose([0, 4, 6]), code),
            lambda: parts.gate.change_sensors(partial(parts.registry.forget, room), code),
            lambda: parts.gate.change_sensors(partial(parts.admission.accept, room, None), code),
            lambda: parts.gate.change_sensors(
                partial(parts.admission.replace_board, room, "phone"), code
            ),
        ]
        for attempt in self.random.sample(attempts, 5):
            before = self.system.state
            with suppress(StillroomError):
                attempt()
            self.check_no_weaker(before)

    def mishap(self):
        before, choose = self.system.state, self.random.choice
        folder = self.system.values["data_dir"]
        match choose(["freeze", "crash", "damage", "damage while running"]):
            case "freeze":
                self.system.wait(choose([3, 8, 100]))
                self.system.parts.tick([])
            case "crash":
                self.system.crash(choose([0, 10, 1000]))
            case "damage":
                self.system.crash(choose([0, 10]), choose(DAMAGES))
            case _:
                choose([shutil.rmtree, *DAMAGES[:4]])(folder)
                self.system.parts.tidy()
        self.check_sight()
        self.check_no_weaker(before)

    def check_no_weaker(self, before):
        after = self.system.state
        self.checked["attempts"] += before.mode is not None
        assert after.pin_set
        assert ARMED_ROOMS[after.mode] >= ARMED_ROOMS[before.mode]
        assert armed_rooms(after) >= armed_rooms(before)
        assert {n: s.link.sender for n, s in after.sensors.items()} == dict.fromkeys(ROOMS, "board")
        assert all(after.sensors[n].sensitivity >= before.sensors[n].sensitivity for n in ROOMS)
        if before.alarm == "pending":
            assert after.alarm in ("pending", "triggered")
        if before.alarm == "triggered" and before.remaining_s > after.now_at - before.now_at:
            assert after.alarm == "triggered"
        if before.alarm == after.alarm and before.alarm in ("arming", "pending"):
            assert after.remaining_s <= before.remaining_s + 1e-6

    def fail_a_board(self):
        fate = self.random.choice([QUIET] * 4 + [None, FROZEN, BROKEN])
        room = self.random.choice(ROOMS)
        if (self.boards[room], fate) == (BROKEN, FROZEN):  # Its frames were fresh until now.
            self.seen_s[room] = self.system.steady_s
        self.boards[room] = fate

    def meet_a_stranger(self):
        crowd = self.random.choice([{}, {"phone": QUIET}, {"phone": WALKING, "neighbour": QUIET}])
        self.strangers[self.random.choice(ROOMS)] = crowd

    def wait(self):
        self.run(self.random.choice([5, 5, 65]))


def armed_rooms(state):
    return {room for zone in state.zones.values() if zone.armed for room in zone.sensors}


@pytest.mark.parametrize("seed", range(5))
def test_three_rules_hold_whatever_happens(new_system, tmp_path, seed):
    set_pin(tmp_path / "state", PIN)
    home = Home(new_system(ROOMS, **SETTINGS), seed)
    for _ in range(100):
        home.step()
    assert min(home.checked[rule] for rule in ("walks", "blind", "attempts", "left out")) > 0
