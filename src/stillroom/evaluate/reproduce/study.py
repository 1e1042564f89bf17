"""`Study`: labelled recordings, and how to train and test on them as the papers do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from stillroom.errors import LabelError
from stillroom.evaluate import intrusion, recognition
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion_metrics import Outcome
from stillroom.evaluate.recognition import RecognitionEvaluation
from stillroom.evaluate.recordings import Recordings, as_recordings
from stillroom.evaluate.reproduce.tables import Cell, PaperTable
from stillroom.labels import Label
from stillroom.methods.contract import Mode
from stillroom.methods.examples import Example
from stillroom.methods.model import Task

BARE = {"debounce_s": 0}
"""The papers score every window by itself."""


@dataclass(frozen=True, kw_only=True)
class Study:
    """Labelled recordings. Each site trains and tests its own model."""

    labels: Sequence[Label]
    read: Recordings
    by: str | None
    simulated: bool
    origin: str = ""

    @classmethod
    def of(cls, examples: Sequence[Example], origin: str = "") -> Self:
        """Each example's group `split` says whether it trains."""
        labels, read = as_recordings(examples, "split")
        simulated = any(example.pairs[0].stream.simulated for example in examples)
        return cls(labels=labels, read=read, by="split", simulated=simulated, origin=origin)

    def recognise(self, task: Task, *candidates: Candidate) -> RecognitionEvaluation:
        return recognition.evaluate(task, self.labels, candidates, by=self.by, read=self.read)

    def table(
        self,
        paper: str,
        experiment: str,
        title: str,
        header: Sequence[str],
        rows: Sequence[Sequence[Cell]],
    ) -> PaperTable:
        return PaperTable(paper, experiment, title, header, rows, self.simulated, self.origin)

    def sites(self, quiet: str, *also: str) -> list[list[Label]]:
        """The labels that matter, of each site that has both motion and the `quiet` kind."""
        sites: dict[str, list[Label]] = defaultdict(list)
        for label in self.labels:
            if kind_of(label) in ("motion", quiet, *also):
                sites[site_of(label)].append(label)
        return [own for own in sites.values() if {"motion", quiet} <= set(map(kind_of, own))]

    def detect(
        self,
        sites: Sequence[Sequence[Label]],
        candidates: Mapping[str, Candidate],
        mode: Mode = "away",
        *,
        may_fail: bool = False,
    ) -> dict[str, list[Outcome]]:
        """With `may_fail`, a candidate that cannot be trained gives outcomes without data."""
        outcomes: dict[str, list[Outcome]] = {name: [] for name in candidates}
        for labels in sites:
            found = intrusion.evaluate(
                labels, [*candidates.values()], by=self.by, mode=mode, read=self.read
            )
            for name, result in zip(candidates, found.results, strict=True):
                if result.problems and not may_fail:
                    site = f"site {site_of(labels[0])}: " if len(sites) > 1 else ""
                    raise LabelError(f"{labels[0].file}: {site}{name}: {result.problems[0]}")
                outcomes[name] += result.outcomes
        return outcomes


def kind_of(label: Label) -> str:
    return label.label.casefold()


def site_of(label: Label) -> str:
    return label.groups.get("site", "")
