"""Shows what a detector found."""

from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

from stillroom.cli.output import complain, print_json, print_table, printable

if TYPE_CHECKING:
    from stillroom.detect.runs import BreathingRate
    from stillroom.detect.verdicts import Span
    from stillroom.detect.watch import Event, Gap, Watch

_Row = tuple[float, float, str]


def clock(time_s: float) -> str:
    """
    >>> clock(75.26), clock(3599.96)
    ('1:15.3', '1:00:00.0')
    """
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"


def warn_of_gaps(name: str, watch: "Watch") -> None:
    if gaps := watch.gaps():
        advice = max(gaps, key=lambda gap: gap.end_s - gap.start_s).advice
        complain(f"{name}: no data for {_total_s(gaps):.1f} of {watch.duration_s:.1f} s: {advice}")


def print_events_as_json(name: str, watch: "Watch") -> None:
    print_json(
        {
            "file": name,
            "duration_s": watch.duration_s,
            "events": [span._asdict() for span in watch.events()],
            "gaps": [span._asdict() for span in watch.gaps()],
            "sightings": [span._asdict() for span in watch.sightings()],
            "presence": [span._asdict() for span in watch.presence()],
            "presence_gaps": [span._asdict() for span in watch.presence_gaps()],
            "breathing": [rate._asdict() for rate in watch.breathing()],
            "simulated": watch.simulated,
        }
    )


def print_events(name: str, watch: "Watch") -> None:
    events, gaps = watch.events(), watch.gaps()
    if events:
        found = f"{len(events)} motion event{'s' * (len(events) > 1)}"
        found += f" ({len(watch.alarms())} confirmed as a person)"
    elif gaps and _total_s(gaps) >= watch.duration_s:
        found = "no data to judge by"
    else:
        found = "no motion while there was data" if gaps else "no motion"
    marked = f"{name} (simulated)" if watch.simulated else name
    print(f"{printable(marked)}: {found} in {clock(watch.duration_s)}")
    print(f"presence: {_sum_up_presence(watch)}")
    spans = sorted(
        [(event.start_s, event.end_s, _describe(event)) for event in events]
        + [(gap.start_s, gap.end_s, f"no data: {gap.cause.replace('_', ' ')}") for gap in gaps]
        + [(one.start_s, one.end_s, f"disturbance: {one.seen}") for one in watch.sightings()]
        + _presence_rows(watch)
        + _breathing_rows(watch)
    )
    if spans:
        rows = [[clock(a), clock(b), f"{b - a:.1f} s", what] for a, b, what in spans]
        print_table(["start", "end", "length", "what"], rows)


def _presence_rows(watch: "Watch") -> list[_Row]:
    """Unknown time has a row only where the summing-up or a gap's row does not say it all."""
    from stillroom.detect.verdicts import GAP_S

    gaps = watch.gaps()
    rows = [(*span, "someone is there") for span in watch.presence()]
    for start_s, end_s in watch.presence_gaps():
        blind_s = sum(max(min(end_s, gap.end_s) - max(start_s, gap.start_s), 0) for gap in gaps)
        if end_s - start_s - blind_s > GAP_S and end_s - start_s < watch.duration_s:
            rows.append((start_s, end_s, "cannot tell whether someone is there"))
    return rows


def _breathing_rows(watch: "Watch") -> list[_Row]:
    """One for each unbroken series of rates."""
    from stillroom.detect.runs import BREATHING_EVERY_S

    series: list[list[BreathingRate]] = []
    for rate in watch.breathing():
        if not series or rate.time_s - series[-1][-1].time_s >= 2 * BREATHING_EVERY_S:
            series.append([])
        series[-1].append(rate)
    return [
        (
            rates[0].time_s,
            rates[-1].time_s,
            f"breathing, about {median(rate.per_min for rate in rates):.0f} a minute",
        )
        for rates in series
    ]


def _sum_up_presence(watch: "Watch") -> str:
    occupied_s, unknown_s = _total_s(watch.presence()), _total_s(watch.presence_gaps())
    if unknown_s >= watch.duration_s:
        return "could not be told at any time"
    parts_s = {
        "someone there": occupied_s,
        "no sign of anyone": watch.duration_s - occupied_s - unknown_s,
        "could not be told": unknown_s,
    }
    said = [f"{what} for {clock(part_s)}" for what, part_s in parts_s.items() if round(part_s, 1)]
    return ", ".join(said)


def _describe(event: "Event") -> str:
    if event.confirmed_s is None:
        return "motion, not confirmed"
    return f"motion, confirmed at {clock(event.confirmed_s)}"


def _total_s(spans: "Sequence[Gap | Span]") -> float:
    return sum(span.end_s - span.start_s for span in spans)
