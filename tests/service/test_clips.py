import pytest

import stillroom
from stillroom.labels import read_labels
from stillroom.service.history import Part, join
from stillroom.service.recorder import AFTER_S
from stillroom.service.trace import make_trace
from tests.service.bench import QUIET, WALKING


def break_in(bench, action="arm_away"):
    bench.run(2, hall=QUIET)
    bench.run(10, hall=WALKING)
    bench.run(25, hall=QUIET)
    bench.command(action)
    bench.run(8, hall=WALKING)
    bench.run(AFTER_S, hall=QUIET)
    bench.command("disarm")
    return bench.incidents[-1]


def mark(bench, incident, verdict):
    bench.engine.incidents.update(incident.id, mark=verdict)
    bench.engine.shelf.write_labels()


def test_the_30_s_before_are_on_disk_at_once_and_the_rest_follows(new_bench):
    bench = new_bench()
    bench.run(100, hall=QUIET)
    bench.command("arm_away")
    bench.run(0.1, hall=WALKING)
    (first,) = bench.incidents[0].clips
    assert 30 <= first.onset_s < 35
    assert stillroom.read(bench.engine.shelf.path(first)).duration_s == pytest.approx(
        first.duration_s
    )

    bench.run(3.9, hall=WALKING)
    bench.run(AFTER_S, hall=QUIET)
    (clip,) = bench.incidents[0].clips
    assert clip.duration_s - clip.onset_s == pytest.approx(AFTER_S, abs=0.2)
    assert clip.motion_end_s - clip.onset_s == pytest.approx(4)
    capture, verdicts = bench.engine.shelf.load(clip)
    assert capture.rate_hz == pytest.approx(20)
    trace = make_trace(Part(capture, verdicts), clip.threshold)
    assert sum(trace.motion) == pytest.approx(40, abs=2)
    assert max(trace.score) == WALKING


def test_marks_become_labels_of_only_what_they_vouch_for(new_bench):
    bench = new_bench()
    incidents = [break_in(bench, action) for action in ("arm_away", "arm_away", "arm_night")]
    for incident, verdict in zip(incidents, ("real", "false", "false"), strict=True):
        mark(bench, incident, verdict)
    real, empty, resting = read_labels(bench.engine.shelf.labels_path)
    assert [(row.label, round(row.end_s - row.start_s)) for row in (real, empty, resting)] == [
        ("motion", 1 + 8),
        ("empty", 25 + AFTER_S),
        ("resting", 25 + 5),
    ]
    assert resting.groups == {"incident": "3", "sensor": "hall", "mode": "night"}
    mark(bench, incidents[0], None)
    assert len(read_labels(bench.engine.shelf.labels_path)) == 2


def test_the_quota_takes_the_oldest_clips_and_marked_ones_last(new_bench, tmp_path):
    bench = new_bench(limits={"clips_mb": 0.11})
    mark(bench, break_in(bench), "false")
    for _ in range(3):
        break_in(bench)
    assert [bool(incident.clips) for incident in bench.incidents] == [True, False, False, True]
    assert sum(path.stat().st_size for path in (tmp_path / "state/clips").iterdir()) <= 0.11e6


def test_live_traces_continue_each_other_without_gap_or_overlap(new_bench):
    bench, rows = new_bench(), []
    for _ in range(8):
        bench.run(0.7, hall=QUIET)
        parts = bench.engine.roster["hall"].main_feed(bench.steady_s).history.parts()
        rows += make_trace(join(parts), 1, rows[-1] if rows else None).time_s
    assert rows == make_trace(join(parts), 1).time_s
    assert len(rows) == pytest.approx(56, abs=1)
