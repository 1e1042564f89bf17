import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stillroom.capture import Capture, Stream, concatenate
from stillroom.errors import CaptureError

CAPTURE = Capture(
    csi=np.arange(24).reshape(4, 2, 3) * 1j,
    time_s=[0, 1, 1, 2],
    subcarriers=[-1, 1, 2],
    rssi_dbm=[-50, -51, np.nan, -53],
)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"csi": np.ones((4, 3))}, "for one link"),
        ({"csi": np.ones((4, 0, 3))}, "time, link, subcarrier"),
        ({"csi": np.ones((3, 2, 4))}, r"time_s is \(4,\), but csi is \(3, 2, 4\)"),
        ({"csi": [[[1, 2]], [[1]]]}, "different lengths"),
        ({"csi": np.full((4, 2, 3), "1")}, "csi must hold numbers"),
        ({"csi": None}, "csi must hold numbers"),
        ({"time_s": [0, 1, 0.5, 2]}, "backwards at packet 2"),
        ({"time_s": np.array([3, 2, 1, 0], np.uint32)}, "backwards at packet 1"),
        ({"time_s": [0, np.nan, 1, 2]}, "nan at packet 1"),
        ({"time_s": [0, 1, 2, np.inf]}, "inf at packet 3"),
        ({"time_s": np.zeros((4, 1))}, r"needs \(4,\)"),
        ({"time_s": np.arange(4).astype("datetime64[s]")}, "real numbers"),
        ({"subcarriers": [1, 2]}, r"needs \(3,\)"),
        ({"subcarriers": [1, 2, -1]}, "ascend"),
        ({"subcarriers": [1, 1, 2]}, "each tone once"),
        ({"subcarriers": [1, 1.5, 2]}, "whole"),
        ({"rssi_dbm": [-50]}, "rssi_dbm is"),
        ({"stream": "hall"}, "a Stream"),
    ],
)
def test_a_wrong_capture_cannot_be_made(change, cause):
    with pytest.raises(CaptureError, match=cause):
        replace(CAPTURE, **change)


@pytest.mark.parametrize("dtype", ["i1", "u2", ">f4", "f8", "c8", "c16"])
def test_any_numbers_in_any_layout_are_converted(dtype):
    csi = np.arange(24).reshape(3, 2, 4).astype(dtype).T
    for given in (csi, csi.tolist()):
        capture = Capture(csi=given, time_s=range(4), subcarriers=[1.0, 2.0, 3.0])
        assert_array_equal(capture.csi, csi.astype("c8" if "c" in dtype else "f4"), strict=True)
        assert capture.csi.flags.c_contiguous
        assert (capture.time_s.dtype, capture.subcarriers.dtype) == (np.float64, np.int64)


def test_arrays_that_are_right_are_not_copied():
    assert replace(CAPTURE).csi is CAPTURE.csi


@pytest.mark.parametrize(
    ("index", "rows"),
    [
        (0, [0]),
        (np.int64(-1), [3]),
        (slice(-2, None), [2, 3]),
        (slice(None, None, 2), [0, 2]),
        ([0, -1], [0, 3]),
        ([], []),
        (CAPTURE.time_s == 1, [1, 2]),
    ],
)
def test_an_index_chooses_packets(index, rows):
    chosen = CAPTURE[index]
    for name in ("csi", "time_s", "rssi_dbm"):
        assert_array_equal(getattr(chosen, name), getattr(CAPTURE, name)[rows], strict=True)
    assert chosen.csi.flags.c_contiguous


@pytest.mark.parametrize(
    "index", [slice(None, None, -1), [2, 1], [True], [9], (slice(None), 0), None, 0.5, "csi"]
)
def test_an_index_that_breaks_the_order_or_the_shape_is_refused(index):
    with pytest.raises(CaptureError):
        CAPTURE[index]


def test_single_packets_join_into_the_whole():
    joined = concatenate([pickle.loads(pickle.dumps(packet)) for packet in CAPTURE])
    for name in ("csi", "time_s", "subcarriers", "rssi_dbm"):
        assert_array_equal(getattr(joined, name), getattr(CAPTURE, name), strict=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stream": Stream(sender="other")}, "streams differ"),
        ({"csi": np.ones((2, 1, 3), complex)}, "packets differ"),
        ({"csi": np.ones((2, 2, 3))}, "packets differ"),
        ({"subcarriers": [1, 2, 3]}, "tones differ"),
        ({"time_s": [0, 1]}, "backwards at packet 2"),
    ],
)
def test_blocks_that_do_not_belong_together_are_not_joined(change, cause):
    with pytest.raises(CaptureError, match=cause):
        concatenate([CAPTURE[:2], replace(CAPTURE[2:], **change)])


def test_an_empty_capture_prints_and_nothing_cannot_be_joined():
    assert repr(CAPTURE[:0]) == "<Capture array: 0 packets x 2 links x 3 tones, complex>"
    with pytest.raises(CaptureError, match="no blocks"):
        concatenate([])


def with_reported(**reported):
    return Capture(csi=np.ones((4, 2, 3)), time_s=range(4), subcarriers=range(3), reported=reported)


def test_what_the_radio_reported_follows_its_packets():
    antennas_dbm, clock_s = -np.arange(8).reshape(4, 2), 1.7e9 + np.arange(4) / 1000
    capture = with_reported(antenna_rssi_dbm=antennas_dbm, wall_clock_s=clock_s)
    joined = concatenate([capture[0], capture.between(2, 3), capture[[False] * 3 + [True]]])
    np.testing.assert_array_equal(joined.reported["antenna_rssi_dbm"], antennas_dbm[[0, 2, 3]])
    np.testing.assert_array_equal(joined.reported["wall_clock_s"], clock_s[[0, 2, 3]])
    partly = concatenate([capture[:2], with_reported(wall_clock_s=clock_s)[2:]])
    assert list(partly.reported) == ["wall_clock_s"]


@pytest.mark.parametrize(
    "reported", [{"noise_dbm": [1, 2]}, {"antenna_rssi_dbm": [1, 2, 3, 4]}, {"noise": [1, 2, 3, 4]}]
)
def test_reported_values_that_do_not_fit_are_refused(reported):
    with pytest.raises(CaptureError, match=r"noise_dbm|antenna_rssi_dbm"):
        with_reported(**reported)
