"""The receiver: when packets arrive, and what its electronics do to the true channel.

Every fault draws from a generator of its own, a fixed amount per packet. So switching one off
leaves the others as they were, and the output does not depend on how it is cut into blocks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.signal.tones import WIDE_SPACING_HZ, phasor
from stillroom.simulate.faults import Episodes
from stillroom.simulate.link_disturbances import Pacing
from stillroom.simulate.radios import Radio

POWER_AT_ONE_METRE_DBM = -35.0
THERMAL_NOISE_DBM = -92.0

LOST_SHARE = 0.02
TIMING_ERROR_S = 25e-9
"""The receiver finds a packet's start to about half a sample, which tilts the phase."""

LEVEL_ERROR_DB = 0.2
"""How well the gain control measures a packet; near a step, it flickers between two gains."""
MISJUDGED_SHARE = 0.005
MAX_GAIN_ERROR_DB = 6.0
TILT_PER_DB = 0.005
"""An amplifier's response across the band changes a little with its gain."""

INTERFERENCE_WIDTH_TONES = 6.0
INTERFERED_SHARE = 0.4
"""A microwave oven is on for about this share of each mains cycle."""

# When each fault first strikes, the mean time between strikes, and how long one lasts, in seconds.
# The first strikes take turns within a minute, so that a short recording shows them all.
EPISODES = {
    "loss": (2.0, 30.0, (0.1, 0.6)),
    "interference": (10.0, 60.0, (0.2, 3.0)),
    "gain": (15.0, 60.0, (5.0, 120.0)),
    "channel": (25.0, 1800.0, (600.0, 3000.0)),
    "streams": (35.0, 300.0, (5.0, 60.0)),
    "gaps": (44.0, 900.0, (4.0, 10.0)),
}


class Arrivals(NamedTuple):
    """When packets arrive and how they were sent."""

    time_s: NDArray[np.float64]
    other_channel: NDArray[np.bool_]
    other_streams: NDArray[np.bool_]

    def without(self, lost: NDArray[np.bool_]) -> "Arrivals":
        return Arrivals(self.time_s[~lost], self.other_channel[~lost], self.other_streams[~lost])


class Receiver:
    def __init__(
        self,
        radio: Radio,
        rate_hz: float,
        faults: frozenset[str],
        seed: tuple[int, ...],
        pacing: Pacing,
    ) -> None:
        self._pacing = pacing
        self._radio, self._rate_hz, self._faults, self._seed = radio, rate_hz, faults, seed
        self._generators: dict[str, np.random.Generator] = {}
        self._sent = 0
        self._latest_s = 0.0
        self._episodes = {
            name: Episodes(self._rng(f"{name} episodes"), *timing)
            for name, timing in EPISODES.items()
        }
        self._tones = np.array(radio.subcarriers, np.float32)
        self._across = self._tones / self._tones[-1]
        self._ripples = np.sqrt(2 / 3) * np.cos(
            np.outer([1, 2, 3], np.pi / 2 * (self._across + 1)), dtype=np.float32
        )

    def packets(self, until_s: float) -> Arrivals:
        """Those sent since the last call and before `until_s`, less those that were lost."""
        number = np.arange(self._sent, np.ceil(self._pacing.due_s(until_s) * self._rate_hz - 1e-6))
        self._sent += len(number)
        time_s = self._pacing.sent_s(number / self._rate_hz)
        if not len(number):
            return Arrivals(time_s, time_s > 0, time_s > 0)
        if "jitter" in self._faults:
            time_s += self._rng("jitter").exponential(self._radio.jitter_s, len(number)) * (
                number > 0
            )
            time_s = np.maximum.accumulate(np.maximum(time_s, self._latest_s))
            self._latest_s = time_s[-1]
        lost = self._during("gaps", time_s) | self._during("loss", time_s)
        if "loss" in self._faults:
            # The first packet always arrives: a file's clock starts there, and so do its labels.
            lost |= (self._rng("loss").random(len(number)) < LOST_SHARE) & (number > 0)
        other_channel, other_streams = (self._during(n, time_s) for n in ("channel", "streams"))
        return Arrivals(time_s, other_channel, other_streams).without(lost)

    def measure(
        self, csi: NDArray[np.complex64], time_s: NDArray[np.float64], usual_rms: float
    ) -> tuple[NDArray[np.complex64], NDArray[np.float32]]:
        """Turn the true `(time, receive antenna, stream, tone)` in place into CSI, and add RSSI."""
        pairs = csi.view(np.float32).reshape(*csi.shape[:2], -1)
        power = np.einsum("trk,trk->tr", pairs, pairs) / (pairs.shape[-1] / 2)
        rssi_dbm = POWER_AT_ONE_METRE_DBM + 10 * np.log10(power.mean(axis=1))
        shape = np.ones((*csi.shape[:2], len(self._tones)), np.float32)
        shape *= self._radio.level / usual_rms
        if "noise" in self._faults:
            self._add_noise(pairs, power)
            draws = self._rng("ripple").standard_normal((*power.shape, 3), np.float32)
            shape *= 1 + (self._radio.ripple * draws) @ self._ripples
        if "interference" in self._faults:
            self._add_interference(csi, time_s, usual_rms)
        if "gain" in self._faults:
            shape *= self._gain(time_s, 10 * np.log10(power.mean(axis=1) / usual_rms**2))[:, None]
        if "phase" in self._faults:
            csi *= (shape * self._phase(len(time_s))[:, None])[:, :, None]
        else:
            csi *= shape[:, :, None]
        if "quantisation" in self._faults:
            limit = self._radio.full_scale
            np.clip(np.rint(pairs, out=pairs), -limit, limit, out=pairs)
            rssi_dbm = np.rint(rssi_dbm)
        return csi, rssi_dbm

    def _add_noise(self, pairs: NDArray[np.float32], power: NDArray[np.float32]) -> None:
        thermal = 10 ** ((THERMAL_NOISE_DBM - POWER_AT_ONE_METRE_DBM) / 10)
        noise = self._rng("noise").standard_normal(pairs.shape, np.float32)
        noise *= np.sqrt((thermal + self._radio.noise**2 * power) / 2)[..., None]
        pairs += noise

    def _add_interference(
        self, csi: NDArray[np.complex64], time_s: NDArray[np.float64], usual_rms: float
    ) -> None:
        """Noise in one part of the band, up to 10 dB under the signal, on some of the packets."""
        burst = self._episodes["interference"].draws(time_s)
        hit = ~np.isnan(burst) & (self._rng("hits").random(len(time_s)) < INTERFERED_SHARE)
        centre = (2 * burst[hit, None] - 1) * self._tones[-1]
        band = np.exp(-(((self._tones - centre) / INTERFERENCE_WIDTH_TONES) ** 2))
        noise = self._rng("interference").standard_normal((len(band), *csi.shape[1:], 2))
        csi[hit] += usual_rms * np.sqrt(0.1 / 2) * band[:, None, None] * (noise @ [1, 1j])

    def _gain(
        self, time_s: NDArray[np.float64], level_db: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """`(time, tone)`: a stepped gain control that is sometimes, or for a while, wrong."""
        step_db = self._radio.gain_step_db
        error_db = LEVEL_ERROR_DB * self._rng("level").standard_normal(len(time_s))
        # Where between two steps the empty room lies is chance.
        offset_db = step_db * np.random.default_rng(self._seed).random()
        control_db = offset_db - step_db * np.rint((level_db + error_db + offset_db) / step_db)
        chance, size = self._rng("misjudged").random((len(time_s), 2)).T
        lasting = np.nan_to_num(self._episodes["gain"].draws(time_s), nan=0.5)
        wrong_db = MAX_GAIN_ERROR_DB * np.where(chance < MISJUDGED_SHARE, -size, lasting - 0.5)
        gain = (10 ** ((control_db + wrong_db) / 20)).astype(np.float32)[:, None]
        tilt = (TILT_PER_DB * wrong_db).astype(np.float32)[:, None]
        return np.asarray(gain * (1 + tilt * self._across))

    def _phase(self, count: int) -> NDArray[np.complex64]:
        """`(time, tone)`: the two radios share neither a carrier phase nor a sample clock."""
        turn, late = self._rng("phase").uniform(-1, 1, (count, 2)).astype(np.float32).T[..., None]
        slope = 2 * np.pi * WIDE_SPACING_HZ * TIMING_ERROR_S
        return phasor(np.pi * turn + slope * late * self._tones)

    def _during(self, fault: str, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        if fault not in self._faults:
            return np.zeros(len(time_s), bool)
        return self._episodes[fault].during(time_s)

    def _rng(self, purpose: str) -> np.random.Generator:
        if purpose not in self._generators:
            seed = np.random.SeedSequence([*self._seed, *purpose.encode()])
            self._generators[purpose] = np.random.Generator(np.random.SFC64(seed))
        return self._generators[purpose]
