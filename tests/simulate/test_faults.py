"""Each fault does its own harm and no other."""

import numpy as np
import pytest

from stillroom.errors import SettingError
from stillroom.simulate import Simulation, find_scene, simulate
from stillroom.simulate.faults import FAULTS, choose_faults
from stillroom.simulate.radios import RADIOS


def empty(faults, **options):
    return simulate("empty", faults=faults, **{"radio": "intel", "seconds": 90, **options})


@pytest.fixture(scope="module")
def clean():
    return empty("none").capture


def test_noise_has_the_stated_level(clean):
    error = empty("noise").capture.csi - clean.csi
    share = np.sqrt(np.mean(np.abs(error) ** 2) / np.mean(clean.amplitude**2))
    radio = RADIOS["intel"]
    assert 1 <= share / np.hypot(radio.noise, radio.ripple) < 1.2


@pytest.mark.parametrize("radio", RADIOS)
def test_quantisation_gives_integers_that_fit_the_format(radio):
    values = simulate("walk", radio=radio, faults="all", seconds=20).capture.csi.view(np.float32)
    assert np.array_equal(values, np.rint(values))
    assert np.abs(values).max() <= RADIOS[radio].full_scale


def test_gain_steps_scale_all_tones_nearly_alike(clean):
    gain_db = 20 * np.log10(empty("gain").capture.amplitude / clean.amplitude)
    assert np.ptp(gain_db.mean(axis=(1, 2))) > 4
    assert np.ptp(gain_db, axis=(1, 2)).max() < 0.6


def test_phase_offsets_leave_amplitudes_and_antenna_ratios_alone(clean):
    csi = empty("phase").capture.csi
    np.testing.assert_allclose(np.abs(csi), clean.amplitude, rtol=1e-4)
    np.testing.assert_allclose(csi[:, 0] / csi[:, 2], clean.csi[:, 0] / clean.csi[:, 2], rtol=1e-4)
    assert abs(np.exp(1j * np.angle(csi[:, 0, 0])).mean()) < 0.1


@pytest.mark.parametrize("rate_hz", [2, 50, 1000])
def test_jitter_moves_packets_but_keeps_their_order_and_number(rate_hz):
    time_s = empty("jitter", radio="esp32", rate_hz=rate_hz, seconds=20).capture.time_s
    assert (len(time_s), time_s[0]) == (20 * rate_hz, 0)
    assert np.diff(time_s).min() >= 0
    assert np.diff(time_s).std() > 5e-4


def test_loss_drops_a_few_packets_and_gaps_drop_many_seconds(clean):
    lossy, gappy = empty("loss").capture, empty("gaps").capture
    assert 0.9 < len(lossy) / len(clean) < 0.99
    assert np.diff(lossy.time_s).max() < 1.5
    assert np.diff(gappy.time_s).max() >= 4


def test_interference_hits_part_of_the_band_for_a_short_time(clean):
    error = np.abs(empty("interference").capture.csi - clean.csi).mean(axis=1)
    hit = error[error.max(axis=1) > 1]
    assert 0 < len(hit) < len(error) / 10
    assert (np.median(hit, axis=1) < hit.max(axis=1) / 4).all()


def test_a_channel_change_moves_the_same_stream_to_another_response():
    blocks = list(Simulation(find_scene("empty"), faults="channel").blocks())
    before, after = blocks[0], blocks[-1]
    assert before.stream == after.stream
    assert (before.stream.channel, after.stream.channel) == (6, 11)
    assert np.abs(after.amplitude[0] / before.amplitude[0] - 1).mean() > 0.1


def test_a_changed_stream_count_makes_another_stream_on_a_mimo_radio(clean):
    usual, single = empty("streams").captures
    assert (usual.csi.shape[1], single.csi.shape[1]) == (6, 3)
    assert len(usual) + len(single) == len(clean)


def test_a_changed_stream_count_is_a_step_on_a_single_antenna_radio():
    [capture] = empty("streams", radio="esp32").captures
    assert len(np.unique(capture.amplitude[:, 0, 0].round(3))) == 2


@pytest.mark.parametrize("fault", FAULTS)
def test_any_fault_switches_off_without_touching_what_people_do(fault):
    every, but_one = (
        simulate("break-in", faults=f, rate_hz=20) for f in ("all", f"all no-{fault}")
    )
    assert every.truths == but_one.truths
    assert not np.array_equal(every.capture.csi, but_one.capture.csi)


def test_fault_lists_are_read_as_people_type_them():
    assert choose_faults(" Noise;gaps , LOSS,") == {"noise", "gaps", "loss"}
    with pytest.raises(SettingError, match="unknown fault 'nose'"):
        choose_faults("nose")
