"""The alarm system on a clock that tests turn, with a detector whose verdicts they choose."""

import json

import numpy as np
import tomlkit

from stillroom.capture import Capture, Stream
from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import Presence, State, Verdicts
from stillroom.methods.contract import Tuning
from stillroom.service.alarm_system import AlarmSystem
from stillroom.service.clock import Moment
from stillroom.service.config import load_config
from stillroom.service.control.access import make_data_dir
from stillroom.service.sensors.setup import prepare_sensors
from stillroom.service.settings.editor import SettingsEditor
from stillroom.service.state_view import state_view
from stillroom.service.storage.state import StateStore
from stillroom.service.teaching.tutor import Tutor
from stillroom.sources import Batch

TICK_S = 0.1
QUIET, STIRRING, WALKING = 1.0, 8.0, 20.0
FAINT, DROWNED = 0.5, 0.25
"""Motion that is never confirmed, and noise that would hide a walker."""
HELD, FIDGETING, UNSURE, ASLEEP, PANTING = 2.0, 2.5, 3.0, 3.5, 4.0
"""No motion, but a `Presence` other than clear. The last two breathe 14 and 30 times a minute."""
SWEEPING = 4.5
"""A fan's sweep, taken for 7 breaths a minute."""
FROZEN, BROKEN = "frozen", "broken"
PRESENCES = {
    HELD: Presence.HELD,
    FIDGETING: Presence.STIRRING,
    UNSURE: Presence.UNKNOWN,
    ASLEEP: Presence.BREATHING,
    PANTING: Presence.BREATHING,
    SWEEPING: Presence.BREATHING,
}
BREATHS_PER_MIN = {ASLEEP: 14.2, PANTING: 30.0, SWEEPING: 7.0}


class LevelDetector:
    """After a second's warm-up, a packet is motion if its first tone is above the threshold."""

    calm_until_s = -np.inf

    def __init__(self, method, *, model, mode, sensitivity):
        self.retune(Tuning(mode, sensitivity))
        self._ready_s = None
        self.packets = 0

    def save(self):
        return {"packets": np.array(self.packets)}

    def restore(self, learnt):
        self.packets = int(learnt["packets"])

    def retune(self, tuning):
        self.threshold = self.confirming_threshold = (
            10 if tuning.mode == "away" else 15
        ) - tuning.sensitivity

    def process(self, block):
        score = block.amplitude[:, 0, 0].astype(float)
        if np.isnan(score).any():
            raise ZeroDivisionError
        self._ready_s = self._ready_s or block.time_s[0] + 1
        state = np.where(score > self.threshold, State.CONFIRMED, State.QUIET)
        state = np.where(block.time_s < self._ready_s, State.NO_DATA, state)
        state = np.select([score == FAINT, score == DROWNED], [State.MOTION, State.NO_DATA], state)
        reason = np.select([score == FAINT, score == DROWNED], [Reason.RIPPLE, Reason.NOISE])
        self.packets += len(block)
        presence = np.where(state == State.CONFIRMED, Presence.STIRRING, Presence.CLEAR)
        presence[:] = PRESENCES.get(score[-1], presence)
        return Verdicts(
            block.time_s,
            score,
            state.astype(np.int8),
            reason.astype(np.int8),
            presence=presence.astype(np.int8),
            breaths_per_min=np.full(len(block), BREATHS_PER_MIN.get(score[-1], 0), np.float32),
        )


class SteppedSystem:
    def __init__(self, folder, sensors=("hall",), **sections):
        entries = [{"name": s, "source": f"file:{s}"} if isinstance(s, str) else s for s in sensors]
        alarm = {"exit_delay_s": 0, "entry_delay_s": 0} | sections.pop("alarm", {})
        self.values = {"data_dir": folder, "sensor": entries, "alarm": alarm, **sections}
        self.steady_s, self.wall_at, self.boot = 1000.0, 1.8e9, "first boot"
        self.alerts = []
        self.path, self._written = folder.with_suffix(".toml"), None
        self._packet_s = 0.0
        self._random = np.random.default_rng(0)
        self.start()

    def now(self):
        return Moment(self.steady_s, self.wall_at, self.boot)

    def start(self):
        text = tomlkit.dumps(json.loads(json.dumps(self.values, default=str)))
        if text != self._written:  # or else the file keeps what the system has saved in it
            self.path.write_text(text, "utf-8")
        config, self._written = load_config(self.path), text
        make_data_dir(config.data_dir)
        self.store = StateStore(config.data_dir)
        self.parts = AlarmSystem(
            config, *prepare_sensors(config), self.store, self, self.alerts.append
        )
        self.settings = SettingsEditor(config, self.parts, self.store, lambda config: None)
        parts = self.parts
        self.teaching = Tutor(
            config.data_dir, parts.controller, parts.registry, self.store, self, parts.lock
        )

    def stop(self):
        self.teaching.stop()
        self.parts.finish()
        self.store.close()

    def crash(self, down_s=0.0, damage=None):
        """Lose whatever is not committed, and start again. `damage` is done to the data folder."""
        folder = self.values["data_dir"]
        files = {path: path.read_bytes() for path in folder.glob("state.db*")}
        self.teaching.stop()
        self.store._connection.close()
        for path, data in files.items():  # as they were before closing tidied them
            path.write_bytes(data)
        if damage:
            damage(folder)
        self.wait(down_s)
        self.start()

    def run(self, seconds, **levels):
        """Each keyword is a source, with a level or with a level for each of its senders."""
        for _ in range(round(seconds / TICK_S)):
            batches = [
                Batch(source, [self._block(*sender) for sender in senders.items()], self.steady_s)
                for source, level in levels.items()
                for senders in [level if isinstance(level, dict) else {"a": level}]
            ]
            self.wait(TICK_S)
            self.parts.tick(batches)
            self.parts.tidy()
            self.teaching.advance()
        return self.state

    def command(self, action, code=None, by="web", leave_out=None):
        self.parts.command(action, code, by, leave_out)
        return self.state

    @property
    def state(self):
        return state_view(self.parts)

    @property
    def sensors(self):
        return {name: sensor.state for name, sensor in self.state.sensors.items()}

    @property
    def incidents(self):
        return self.parts.incidents.latest(1000)[::-1]

    def wait(self, seconds):
        self.steady_s += seconds
        self.wall_at += seconds
        self._packet_s += seconds

    def _block(self, sender, level):
        csi = 1 + self._random.random((2, 1, 8), np.float32)
        if level == FROZEN:
            csi[:] = 1
        else:
            csi[:, 0, 0] = np.nan if level == BROKEN else level
        return Capture(
            csi=csi,
            time_s=self._packet_s + np.array([0, TICK_S / 2]),
            subcarriers=np.arange(8),
            stream=Stream(sender=sender),
        )
