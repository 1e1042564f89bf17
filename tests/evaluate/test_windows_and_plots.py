"""`read_windows`, and the plots of one capture."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stillroom
from stillroom import Example, StillroomError, signal
from stillroom.evaluate.report import capture_panels, capture_plot
from tests.signal.truth import WAVELENGTH_M, rolling, scene, without


def test_windows_keep_their_labels_groups_and_takes(tmp_path):
    walk = scene("walk")
    walk.write(tmp_path / "a.npz")
    replace(walk, csi=walk.csi[..., 1:], subcarriers=walk.subcarriers[1:]).write(tmp_path / "b.npz")
    without(scene("empty"), 2.5, 3.5).write(tmp_path / "c.npz")
    scene("empty", rate_hz=100).write(tmp_path / "d.npz")
    rows = "a.npz,walk,0,2,s1,\na.npz,run,2,6,s1,\nb.npz,walk,,,s2,x\nc.npz,rest,,,s2,x\n"
    labels = tmp_path / "labels.csv"
    labels.write_text(f"path,label,start_s,end_s,subject,take\n{rows}d.npz,rest,4,,s3,\n")
    found = stillroom.read_windows(labels, 2)
    assert (found.values.shape, found.values.dtype) == ((9, 100, 6, 29), np.float32)
    names = [found.classes[target] for target in found.targets]
    assert names == ["walk", "run", "run", *["walk"] * 3, *["rest"] * 3]
    assert found.start_s.tolist() == [0, 2, 4, 0, 2, 4, 0, 4, 4]
    assert found.takes.tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 2]
    assert found.groups["subject"].tolist() == [*["s1"] * 3, *["s2"] * 5, "s3"]
    assert (found.left_out, found.rate_hz) == (1, 50)
    assert_allclose(found.values[1], signal.drop_phase(walk).csi[100:200, :, 1:], rtol=1e-4)
    assert stillroom.read_windows(labels, 2, prepare=signal.csi_ratio).values.dtype == np.complex64


def test_senders_stand_side_by_side_whichever_is_busier():
    first, second = (
        replace(one, stream=replace(one.stream, sender=name))
        for name in ("walk", "empty")
        for one in [scene(name)]
    )
    examples = [Example(pairs=pairs, label="a") for pairs in ([first, second], [second, first])]
    values = stillroom.read_windows(examples, 3).values
    assert values.shape == (4, 150, 12, 30)
    assert_array_equal(values[:2], values[2:])


def test_spans_that_give_no_window_are_never_lost_in_silence(caplog):
    long, short = (Example(pairs=[scene("walk")[:size]], label="walk") for size in (300, 20))
    assert len(stillroom.read_windows([long, short], 2).values) == 3
    assert "1 of 2 spans" in caplog.text
    with pytest.raises(StillroomError, match="no span of 'fall'"):
        stillroom.read_windows([long, replace(short, label="fall")], 2)
    with pytest.raises(StillroomError, match="same radios"):
        stillroom.read_windows([long, replace(long, pairs=[scene("walk", radio="esp32")])], 2)


def test_the_doppler_panel_shows_the_shift_however_the_stream_is_cut(monkeypatch):
    monkeypatch.setattr(capture_panels, "_VALUES_PER_SPECTROGRAM", 40_000)
    monkeypatch.setattr(capture_plot, "_VALUES_PER_BLOCK", 5000)
    [mesh] = rolling(-0.6).plot(show="doppler").axes[0].collections
    edges_s, edges_hz = mesh.get_coordinates()[0, :, 0], mesh.get_coordinates()[:, 0, 1]
    peak = mesh.get_array().mean(axis=1).argmax()
    assert edges_hz[peak : peak + 2].mean() == pytest.approx(-1.2 / WAVELENGTH_M, abs=1.5)
    assert np.diff(edges_s).max() < 0.21
    assert edges_s[-1] - edges_s[0] > 2.4


@pytest.mark.parametrize("panel", ["amplitude", "phase", "doppler", "delay"])
def test_no_panel_paints_across_a_gap(panel):
    capture = without(scene("walk", "noise,phase", seconds=12), 3, 9)
    [mesh] = capture.plot(show=panel).axes[0].collections
    column = np.searchsorted(mesh.get_coordinates()[0, :, 0], 6) - 1
    blank = np.ma.getmaskarray(mesh.get_array()).all(axis=0)
    assert np.flatnonzero(blank).tolist() == [column]


def test_packets_in_bursts_give_no_blank_picture_but_the_way_out():
    bursts = scene("walk")[scene("walk").time_s % 0.6 < 0.2]
    with pytest.raises(StillroomError, match="max_gap_s"):
        bursts.plot(show="doppler")
    [mesh] = bursts.plot(show="doppler", max_gap_s=1).axes[0].collections
    assert not np.ma.is_masked(mesh.get_array())


def test_the_command_draws_what_is_asked_or_says_why_not(run_cli, tmp_path):
    scene("walk").write(walk := tmp_path / "walk.npz")
    signal.drop_phase(scene("walk")).write(plain := tmp_path / "plain.npz")
    output = tmp_path / "walk.svg"
    done = run_cli("plot", plain, "--show", "phase", "--output", output)
    assert (done.returncode, output.exists()) == (2, False)
    assert "plain.npz" in done.stderr
    assert "amplitudes only" in done.stderr
    assert "choose from" in run_cli("plot", walk, "--show", "dopler", "--output", output).stderr
    run_cli("plot", walk, "--show", "Phase, doppler", "--show", "delay", "--output", output)
    assert all(words in output.read_text() for words in ("(rad)", "+ approaching", "(ns)"))
