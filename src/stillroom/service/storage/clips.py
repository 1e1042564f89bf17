"""Incidents' clips on disk, and the label file that marking them builds."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.verdicts import State, Verdicts
from stillroom.errors import StoreError
from stillroom.files import write_atomically
from stillroom.formats import read
from stillroom.formats.writing import write
from stillroom.labels import MOTION_LABEL, Label, write_labels
from stillroom.methods.examples import INCIDENT
from stillroom.service.storage.incidents import Clip, Incident, IncidentLog
from stillroom.service.storage.state import LABEL_FILE

SPARE_BYTES = 32 << 20
"""Clips leave this much of the disk to the database and the system."""

DECISION_LAG_S = 1.0
"""Motion is labelled from this long before the detector decided, since it took that to see it."""

WAKING_S = 5.0


def last_clip_id(data_dir: Path) -> int:
    """The highest incident id in a clip's name. Using it again would overwrite that clip."""
    ids = (path.name.partition("-")[0] for path in data_dir.glob("clips/*-*"))
    return max((int(id) for id in ids if id.isdecimal() and len(id) < 10), default=0)


class ClipStore:
    """One thread at a time may change it."""

    def __init__(self, data_dir: Path, incidents: IncidentLog, quota_bytes: float) -> None:
        self.labels_path = data_dir / LABEL_FILE
        self._folder = data_dir / "clips"
        self._incidents = incidents
        self.quota_bytes = quota_bytes

    def path(self, clip: Clip) -> Path:
        return self._folder / clip.file

    def load(self, clip: Clip) -> tuple[Capture, Verdicts]:
        try:
            with np.load(self._verdicts_path(clip)) as arrays:
                verdicts = Verdicts(arrays["time_s"], arrays["score"], arrays["state"])
        except OSError as error:
            raise StoreError(f"{error.filename}: {error.strerror}") from error
        return read(self.path(clip)), verdicts

    def save(
        self,
        incident_id: int,
        sensor: str,
        capture: Capture,
        verdicts: Verdicts,
        *,
        raised_s: float,
        threshold: float,
    ) -> None:
        """Add the sensor's clip to the incident, or replace it with a longer one."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._make_room(capture.csi.nbytes + SPARE_BYTES, incident_id)
        incident = self._incidents[incident_id]
        start_s = float(capture.time_s[0])
        calm_from_s, onset_s, motion_end_s = _motion_around(verdicts, raised_s, capture.time_s[-1])
        clip = Clip(
            sensor=sensor,
            file=f"{incident.id:06}-{incident.sensors.index(sensor) + 1}.npz",
            duration_s=capture.duration_s,
            calm_from_s=max(calm_from_s - start_s, 0.0),
            onset_s=(onset_s if incident.kind == "intrusion" else raised_s) - start_s,
            motion_end_s=motion_end_s - start_s,
            threshold=threshold,
        )
        write(replace(capture, time_s=capture.time_s - start_s), self.path(clip), private=True)
        with write_atomically(self._verdicts_path(clip), private=True) as file:
            time_s = verdicts.time_s - start_s
            np.savez_compressed(file, time_s=time_s, score=verdicts.score, state=verdicts.state)
        clips = {old.sensor: old for old in incident.clips} | {sensor: clip}
        incident = self._incidents.update(incident_id, clips=tuple(clips.values()))
        for draft in self._folder.glob(".*.part"):  # left by a power cut
            draft.unlink()
        sizes = self._sizes()
        excess_bytes = sum(sizes.values()) - self.quota_bytes
        self._delete(_expendable(sizes, self.quota_bytes), sizes, excess_bytes)
        if incident.mark:
            self.write_labels()

    def _make_room(self, needed_bytes: int, incident_id: int) -> None:
        """Old clips give way to a new one, but not if the disk would be too full all the same."""
        if (lack := needed_bytes - shutil.disk_usage(self._folder).free) > 0:
            sizes = self._sizes()
            room_bytes = min(sum(sizes.values()) - lack, self.quota_bytes)
            older = [old for old in _expendable(sizes, room_bytes) if old.id < incident_id]
            if sum(sizes[old] for old in older) < lack:
                raise StoreError("the disk is full")
            self._delete(older, sizes, lack)

    def _sizes(self) -> dict[Incident, int]:
        """Oldest first."""
        return {
            incident: sum(path.stat().st_size for path in self._files(incident))
            for incident in self._incidents.with_clips()
        }

    def _delete(
        self, incidents: Iterable[Incident], sizes: Mapping[Incident, int], excess_bytes: float
    ) -> None:
        has_lost_labels = False
        for incident in incidents:
            if excess_bytes <= 0:
                break
            excess_bytes -= sizes[incident]
            self._incidents.update(incident.id, clips=())
            for path in self._files(incident):
                path.unlink()
            has_lost_labels |= bool(incident.mark)
        if has_lost_labels:
            self.write_labels()

    def write_labels(self) -> None:
        labels = [
            self._label(incident, clip)
            for incident in self._incidents.with_clips()
            if incident.mark and incident.kind == "intrusion"
            for clip in incident.clips
            if clip.duration_s and self.path(clip).exists()
        ]
        write_labels(labels, self.labels_path)
        self.labels_path.chmod(0o600)

    def own_span(self, incident: Incident, clip: Clip) -> Capture:
        """The incident's own part of a clip, with the calm that led up to it."""
        end_s = self._label(incident, clip).end_s if incident.mark else None
        return read(self.path(clip)).between(clip.calm_from_s, end_s or np.inf)

    def _label(self, incident: Incident, clip: Clip) -> Label:
        """Only the span that the mark vouches for.

        Motion earlier in the clip was the household's own, before the alarm was armed. And when
        they are at home, a false alarm soon gets them out of bed.
        """
        if incident.mark == "real":
            label, start_s, end_s = MOTION_LABEL, clip.onset_s - DECISION_LAG_S, clip.motion_end_s
        elif incident.mode == "away":
            label, start_s, end_s = "empty", clip.calm_from_s, clip.duration_s
        else:
            label, start_s = "resting", clip.calm_from_s
            end_s = min(clip.motion_end_s, clip.onset_s + WAKING_S)
        return Label(
            path=self.path(clip),
            label=label,
            start_s=round(max(start_s, 0.0), 3),
            end_s=round(end_s + 0.001, 3),  # a span leaves out its end, and the last packet counts
            groups={INCIDENT: str(incident.id), "sensor": clip.sensor, "mode": incident.mode},
        )

    def _files(self, incident: Incident) -> list[Path]:
        pairs = [(self.path(clip), self._verdicts_path(clip)) for clip in incident.clips]
        return [path for pair in pairs for path in pair if path.exists()]

    def _verdicts_path(self, clip: Clip) -> Path:
        return self.path(clip).with_suffix(".scores")


def _expendable(sizes: Mapping[Incident, int], room_bytes: float) -> list[Incident]:
    """In the order in which their clips go: oldest first, and marked ones last.

    Half of the room belongs to the newest clips, which nobody has had the time to mark. The last
    incident and the last intrusion stay in any case, unless there is no room at all.
    """
    newest = list(sizes)[::-1]
    totals = accumulate(sizes[incident] for incident in newest)
    kept = {each for each, total in zip(newest, totals, strict=True) if total <= room_bytes / 2}
    if room_bytes > 0:
        kept.update(newest[:1], [each for each in newest if each.kind == "intrusion"][:1])
    return sorted((old for old in sizes if old not in kept), key=lambda old: bool(old.mark))


def _motion_around(verdicts: Verdicts, raised_s: float, end_s: float) -> tuple[float, float, float]:
    """Of the last motion to begin by `raised_s`: the end of the one before, its onset and end."""
    is_motion = np.concatenate([[False], verdicts.state >= State.MOTION, [False]])
    edges_s = np.append(verdicts.time_s, end_s)[np.flatnonzero(np.diff(is_motion))]
    runs = [(first_s, last_s) for first_s, last_s in edges_s.reshape(-1, 2) if first_s <= raised_s]
    onset_s, motion_end_s = runs.pop() if runs else (raised_s, raised_s)
    return float(runs[-1][1]) if runs else -np.inf, float(onset_s), float(motion_end_s)
