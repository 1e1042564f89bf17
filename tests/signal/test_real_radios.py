"""What real radios do to the phase, and the simulator does not."""

import numpy as np
import pytest

import stillroom
from stillroom import signal


def steadiness(capture):
    turns = np.nansum(capture.csi[1:] * capture.csi[:-1].conj(), axis=2)
    return np.cos(np.angle(turns)).mean()


@pytest.mark.parametrize(
    "name",
    [
        "atheros/ath_csi_1.dat",
        "esp_csi/radar_gui_log.csv",
        "feitcsi/HESU80_5500.csi",
        "feitcsi/HT40_2452.csi",
        "intel5300/los_100.dat",
        "intel5300/sample_0x1_ap.dat",
        "nexmon/pi_plus_header.pcap",
    ],
)
def test_phase_comes_out_steady_and_echoes_follow_the_direct_path(real_recordings, name):
    capture = stillroom.read(real_recordings / "formats" / name)
    assert steadiness(capture) < 0.35
    assert steadiness(signal.clean_phase(capture)) > 0.9
    if capture.csi.shape[1] > 1:
        assert steadiness(signal.csi_ratio(capture)) > 0.9
    found = signal.impulse_response(capture, max_delay_s=900e-9)
    power = (abs(found.taps) ** 2).mean(axis=(0, 1))
    # Outside the direct path's own lobe.
    is_apart = (abs(found.delay_s) > 2 * found.resolution_s) & (abs(found.delay_s) < 290e-9)
    before, after = (power[is_apart & (side * found.delay_s > 0)].sum() for side in (-1, 1))
    assert after > 1.5 * before


def test_a_person_shows_in_the_spectrogram(real_recordings):
    paths = (real_recordings / f"recordings/crowd/room-b-{n}-people.dat" for n in (0, 1))
    found = (signal.doppler_spectrogram(stillroom.read(path).between(10, 40)) for path in paths)
    empty, walking = (np.nanmedian(one.power.sum(axis=1)) for one in found)
    assert walking > 5 * empty
