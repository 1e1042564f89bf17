"""What a source has seen so far, and what that says about a fault."""

from dataclasses import dataclass

from stillroom.capture import GAP_S
from stillroom.formats.diagnosis import BAUD_RATES
from stillroom.sources.address import Address, as_setting

_FOREIGN = "they are in no known format; check what is sending them"
NEXMON_PORT = 5500


@dataclass(slots=True)
class SourceHealth:
    """Counts since the source was opened. Times are `time.monotonic()` values."""

    connected: bool = False
    ended: bool = False
    """Nothing more will come: standard input was closed, or a replay is over."""
    error: str | None = None
    """Why the last attempt to connect or read failed."""
    format: str | None = None
    bytes: int = 0
    packets: int = 0
    skipped: int = 0
    """Records that were damaged, or of no known format."""
    skip_cause: str | None = None
    """The commonest reason for skipping."""
    dropped: int = 0
    """Datagrams or serial reads that were lost because the queue was full."""
    thinned: int = 0
    """Packets that were left out, evenly, because the service could not keep up."""
    refused: int = 0
    """Packets or connections of senders that are not listed, or past the limit on senders."""
    opened_s: float = 0.0
    last_byte_s: float | None = None
    last_packet_s: float | None = None
    last_refusal_s: float | None = None
    last_drop_s: float | None = None
    last_thinning_s: float | None = None


def is_recent(time_s: float | None, now_s: float, within_s: float = GAP_S) -> bool:
    """False for what has never happened."""
    return time_s is not None and now_s - time_s < within_s


def is_working(health: SourceHealth, now_s: float) -> bool:
    """Packets are coming, or it is too early to tell."""
    heard_s = health.last_packet_s or health.opened_s
    return not (health.error or health.ended) and now_s - heard_s < GAP_S


def explain_silence(
    address: Address, health: SourceHealth, now_s: float, *, has_worked: bool = False
) -> str:
    """Why no packets are coming, with the likely fix."""

    if health.error:
        return health.error
    if health.ended and (health.packets or not health.bytes):
        return "the input has ended"
    has_worked = has_worked or health.packets > 0
    if is_recent(health.last_refusal_s, now_s) or (health.refused and not health.packets):
        if has_worked:
            return "only senders that are not listed still send: check the board's power"
        return "packets arrive, but only from senders that are not listed: check the list"
    if is_recent(health.last_byte_s, now_s) or (health.bytes and not health.packets):
        return _unreadable(address, health.skip_cause)
    return _stopped(address) if has_worked else _silent(address)


def _stopped(address: Address) -> str:
    """Its set-up was right, so something has been switched off or has hung."""
    match address.scheme:
        case "serial":
            fix = "check that the transmitter is on, then press the board's reset"
        case "file" | "stdin":
            fix = "check that the program that feeds it still runs, and that the radio is on"
        case _:
            fix = "check the board's power, and that the router is on and in range"
    return f"no bytes arrive any more: {fix}"


def _unreadable(address: Address, cause: str | None) -> str:
    if address.scheme != "serial":
        return f"bytes arrive, but none is CSI that can be read: {as_setting(cause or _FOREIGN)}"
    others = ", ".join(str(baud) for baud in BAUD_RATES if baud != address.baud)
    return (
        f"bytes arrive, but no CSI line can be read at {address.baud} baud: try another baud rate "
        f"({others}) with ?baud=N, and check that the transmitter is on"
    )


def _silent(address: Address) -> str:
    match address.scheme:
        case "serial":
            fix = "check that the board runs CSI firmware and its transmitter is on; press reset"
        case "udp" if address.port == NEXMON_PORT:
            fix = (
                "Nexmon's frames often reach tcpdump but no socket; run `tcpdump -i wlan0 -U -w - "
                "dst port 5500` into the source stdin:, and check that the channel has traffic"
            )
        case "udp" | "tcp-listen" if address.host in ("127.0.0.1", "localhost", "::1"):
            fix = f"{address.host} hears this computer only; use 0.0.0.0 for a node on the network"
        case "udp" | "tcp-listen":
            fix = f"point the node at this computer's port {address.port}, and check the firewall"
        case "feitcsi":
            fix = "run `feitcsi --udp-socket` there; only frames of the asked width and format pass"
        case "espectre":
            fix = "the board measures the router's answers to its pings; check that it gives them"
        case "file":
            fix = "nothing is writing to it; to play a finished capture, use replay:PATH"
        case "stdin":
            fix = "check the program that feeds it; tcpdump needs -U to pass packets on at once"
        case _:
            fix = "the sender is silent"
    return f"no bytes arrive: {fix}"
