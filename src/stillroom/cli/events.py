"""Shows what a detector found."""

from typing import TYPE_CHECKING

from stillroom.cli.output import complain, print_json, print_table, printable

if TYPE_CHECKING:
    from stillroom.detect.watch import Event, Gap, Watch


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
    spans = sorted(
        [(event.start_s, event.end_s, _describe(event)) for event in events]
        + [(gap.start_s, gap.end_s, f"no data: {gap.cause.replace('_', ' ')}") for gap in gaps]
        + [(one.start_s, one.end_s, f"disturbance: {one.seen}") for one in watch.sightings()]
    )
    if spans:
        rows = [[clock(a), clock(b), f"{b - a:.1f} s", what] for a, b, what in spans]
        print_table(["start", "end", "length", "what"], rows)


def _describe(event: "Event") -> str:
    if event.confirmed_s is None:
        return "motion, not confirmed"
    return f"motion, confirmed at {clock(event.confirmed_s)}"


def _total_s(spans: "list[Gap]") -> float:
    return sum(span.end_s - span.start_s for span in spans)
