"""The radios that can be simulated. `python -m benchmarks.realism` checks their levels."""

from dataclasses import dataclass

from stillroom.errors import SettingError
from stillroom.formats.decoding.parser import Int64s
from stillroom.formats.radios import intel5300, tones

SLOWEST_SENDING_HZ = 2.0
FASTEST_SENDING_HZ = 1000.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Radio:
    format: str
    """The native capture format."""
    suffix: str
    names_sender: bool
    """Whether one file can hold several senders."""
    receive_antennas: int
    transmit_streams: int
    subcarriers: Int64s
    rate_hz: float
    level: float
    """The RMS amplitude that the gain control aims for, in the format's integer units."""
    full_scale: int
    gain_step_db: float
    noise: float
    """The part of the noise that grows with the signal, as a share of its RMS amplitude."""
    ripple: float
    """Noise that neighbouring tones share, likewise."""
    jitter_s: float
    """The mean wait for a free channel."""


RADIOS = {
    "esp32": Radio(
        format="esp_csi",
        suffix=".csv",
        names_sender=True,
        receive_antennas=1,
        transmit_streams=1,
        subcarriers=tones.LEGACY,
        rate_hz=100.0,
        level=24.0,
        full_scale=127,
        gain_step_db=1.0,
        noise=0.025,
        ripple=0.008,
        jitter_s=0.001,
    ),
    "intel": Radio(
        format="intel5300",
        suffix=".dat",
        names_sender=False,
        receive_antennas=3,
        transmit_streams=2,
        subcarriers=intel5300.TONES[20],
        rate_hz=50.0,
        level=35.0,
        full_scale=127,
        gain_step_db=1.0,
        noise=0.02,
        ripple=0.004,
        jitter_s=0.007,
    ),
    "nexmon": Radio(
        format="nexmon",
        suffix=".pcap",
        names_sender=True,
        receive_antennas=1,
        transmit_streams=1,
        subcarriers=tones.HT20[:-1],  # a Raspberry Pi reports junk on the last tone
        rate_hz=50.0,
        level=600.0,
        full_scale=32767,
        gain_step_db=3.0,
        noise=0.012,
        ripple=0.007,
        jitter_s=0.004,
    ),
    "atheros": Radio(
        format="atheros",
        suffix=".dat",
        names_sender=False,
        receive_antennas=3,
        transmit_streams=2,
        subcarriers=tones.HT20,
        rate_hz=50.0,
        level=150.0,
        full_scale=511,
        gain_step_db=1.0,
        noise=0.02,
        ripple=0.004,
        jitter_s=0.007,
    ),
}


def find_radio(name: str) -> Radio:
    if name not in RADIOS:
        raise SettingError(f"unknown radio {name!r}; choose from {', '.join(RADIOS)}")
    return RADIOS[name]
