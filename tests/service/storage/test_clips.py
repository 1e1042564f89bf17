from types import SimpleNamespace

import pytest

import stillroom
from stillroom.labels import read_labels
from stillroom.service.control.clip_recorder import AFTER_S
from stillroom.service.sensors.chart import chart_rows
from stillroom.service.sensors.history import HistoryPart, join_parts
from stillroom.service.storage.clips import SPARE_BYTES
from tests.service.stepped_system import QUIET, WALKING


def break_in(system, action="arm_away"):
    system.run(2, hall=QUIET)
    system.run(10, hall=WALKING)
    system.run(25, hall=QUIET)
    system.command(action)
    system.run(8, hall=WALKING)
    system.run(AFTER_S, hall=QUIET)
    system.command("disarm")
    return system.incidents[-1]


def mark(system, incident, verdict):
    system.parts.incidents.update(incident.id, mark=verdict)
    system.parts.clips.write_labels()


def test_the_30_s_before_are_on_disk_at_once_and_the_rest_follows(new_system):
    system = new_system()
    system.run(100, hall=QUIET)
    system.command("arm_away")
    system.run(0.1, hall=WALKING)
    (first,) = system.incidents[0].clips
    assert 30 <= first.onset_s < 35
    assert stillroom.read(system.parts.clips.path(first)).duration_s == pytest.approx(
        first.duration_s
    )

    system.run(3.9, hall=WALKING)
    system.run(AFTER_S, hall=QUIET)
    (clip,) = system.incidents[0].clips
    assert clip.duration_s - clip.onset_s == pytest.approx(AFTER_S, abs=0.2)
    assert clip.motion_end_s - clip.onset_s == pytest.approx(4)
    capture, verdicts = system.parts.clips.load(clip)
    assert capture.rate_hz == pytest.approx(20)
    trace = chart_rows(HistoryPart(capture, verdicts), clip.threshold)
    assert sum(trace.motion) == pytest.approx(40, abs=2)
    assert max(trace.score) == WALKING


def test_marks_become_labels_of_only_what_they_vouch_for(new_system):
    system = new_system()
    incidents = [break_in(system, action) for action in ("arm_away", "arm_away", "arm_night")]
    for incident, verdict in zip(incidents, ("real", "false", "false"), strict=True):
        mark(system, incident, verdict)
    real, empty, resting = read_labels(system.parts.clips.labels_path)
    assert [(row.label, round(row.end_s - row.start_s)) for row in (real, empty, resting)] == [
        ("motion", 1 + 8),
        ("empty", 25 + AFTER_S),
        ("resting", 25 + 5),
    ]
    assert resting.groups == {"incident": "3", "sensor": "hall", "mode": "night"}
    mark(system, incidents[0], None)
    assert len(read_labels(system.parts.clips.labels_path)) == 2


def test_the_quota_takes_the_oldest_clips_and_marked_ones_last(new_system, tmp_path):
    system = new_system(limits={"clips_mb": 0.11})
    mark(system, break_in(system), "false")
    for _ in range(3):
        break_in(system)
    assert [bool(incident.clips) for incident in system.incidents] == [True, False, False, True]
    assert sum(path.stat().st_size for path in (tmp_path / "state/clips").iterdir()) <= 0.11e6


def test_live_traces_continue_each_other_without_gap_or_overlap(new_system):
    system, rows = new_system(), []
    system.run(1.4, hall=QUIET)
    for _ in range(6):
        system.run(0.7, hall=QUIET)
        parts = system.parts.registry["hall"].main_stream(system.steady_s).history.parts()
        rows += chart_rows(join_parts(parts), 1, rows[-1] if rows else None).time_s
    assert rows == chart_rows(join_parts(parts), 1).time_s
    assert len(rows) == pytest.approx(56, abs=1)


def test_cutting_the_sensor_off_does_not_push_out_the_clip_of_the_break_in(new_system):
    system = new_system(limits={"clips_mb": 0.01})
    break_in(system)
    system.command("arm_away")
    system.run(5)
    assert [(i.kind, bool(i.clips)) for i in system.incidents] == [
        ("intrusion", True),
        ("tamper", True),
    ]


def test_on_a_nearly_full_disk_an_old_clip_gives_way_to_a_new_one(new_system, monkeypatch):
    system = new_system()
    (clip,) = break_in(system).clips
    folder = system.parts.clips.path(clip).parent

    def used():
        return sum(path.stat().st_size for path in folder.iterdir())

    size = SPARE_BYTES + 3.5 * used()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=size - used()))
    for _ in range(4):
        newest = break_in(system)
        assert newest.clips[0].duration_s == pytest.approx(clip.duration_s, abs=1)
    assert not system.incidents[0].clips
