"""What is read block by block gives what the same recordings give in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stillroom
from stillroom.capture import Capture, concatenate
from stillroom.errors import LabelError
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion import evaluate
from stillroom.formats import chunks
from stillroom.formats.writing import encode
from stillroom.labels import Label
from stillroom.methods.digests import Digest
from stillroom.simulate import simulate
from stillroom.store.digesting import Wanted, digest_spans
from stillroom.store.fingerprints import read_examples
from stillroom.store.recordings import RecordingReader, read_recording


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 15_000)
    rows = []
    for scene, name in [("empty", "empty"), ("walk", "motion")]:
        path = tmp_path / f"{scene}.csv"
        path.write_bytes(encode(simulate(scene, seconds=30).capture, "esp_csi"))
        rows += [Label(path=path, label=name, start_s=s, end_s=s + 14) for s in (1, 12)]
    assert len([*RecordingReader().blocks(rows[0])]) > 10
    return rows


def test_each_span_gets_its_packets_of_each_stream_and_the_busiest_comes_first():
    def stream(step_s):
        time_s = np.arange(0, 10, step_s)
        return Capture(csi=np.ones((len(time_s), 1, 1)), time_s=time_s, subcarriers=[0])

    streams = {"slow": stream(1), "fast": stream(0.25)}
    blocks = [(k, one.between(s, s + 2)) for s in range(0, 10, 2) for k, one in streams.items()]
    spans_s = [(1, 7.1), (2, 4), (4.1, 4.9), (9, 99), (50, 60)]
    wanted = [Wanted(span_s, lambda: Digest(lambda b: b, concatenate)) for span_s in spans_s]
    for span_s, found in zip(spans_s, digest_spans(blocks, wanted), strict=True):
        expected = filter(len, (streams[name].between(*span_s) for name in ("fast", "slow")))
        for (ends, result), span in zip(found, expected, strict=True):
            assert_array_equal(result.time_s, span.time_s)
            assert_array_equal(ends.time_s, span.time_s[[0, -1]])


@pytest.mark.parametrize("method", ["coherent", "r-pmd", "fimd"])
def test_training_on_files_gives_the_model_of_their_examples(labels, method, monkeypatch):
    expected = stillroom.train("intrusion", read_examples(labels), method)
    monkeypatch.setattr(RecordingReader, "__call__", None)  # which reads a file whole
    model = stillroom.train("intrusion", labels, method)
    assert (model.settings, model.summary) == (expected.settings, expected.summary)
    for name, array in expected.arrays.items():
        assert_allclose(model.arrays[name], array, rtol=1e-5)


def test_evaluating_files_gives_the_scores_of_whole_recordings(labels, monkeypatch):
    candidates = [Candidate("coherent"), Candidate("sied", rate_hz=20), Candidate("pads")]
    whole = {label.path: read_recording(label) for label in labels}
    expected = evaluate(labels, candidates, by="time", read=whole)
    monkeypatch.setattr(RecordingReader, "__call__", None)
    found = evaluate(labels, candidates, by="time")
    for ours, theirs in zip(found.results, expected.results, strict=True):
        for outcome, wanted in zip(ours.outcomes, theirs.outcomes, strict=True):
            assert np.isfinite(outcome.score).any()
            assert_allclose(outcome.score, wanted.score, atol=1e-3)


def test_a_span_without_packets_is_named(labels):
    late = Label(path=labels[0].path, label="empty", start_s=40)
    with pytest.raises(LabelError, match=r"no packets in this span; its last is at 30\.0 s"):
        stillroom.train("intrusion", [*labels, late])
