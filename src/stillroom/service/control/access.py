"""Who may give orders: the API token and the PINs."""

import hashlib
import hmac
import math
import os
import secrets
import threading
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stillroom.errors import SettingError, StoreError
from stillroom.files import write_atomically
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.errors import LockedOutError, NotFoundError, WrongPinError
from stillroom.service.storage.state import StateStore

TOKEN_VARIABLE = "STILLROOM_TOKEN"
PIN_DIGITS = range(4, 17)
HASH_BYTES = 32
MAX_PINS = 20
"""Each one makes a guess likelier to be right."""
MAX_NAME_LENGTH = 40
NO_PINS = "none"
"""Unlike a file that is empty or gone, this cannot be an accident."""
DAMAGED_PIN = "the stored PIN is damaged; set it again with `stillroom init --pin`"
TOLD_GUESSES = 3
FREE_GUESSES = 5
FIRST_LOCKOUT_S = 30.0
LONGEST_LOCKOUT_S = 3600.0
FORGIVE_EVERY_S = 3600.0
"""With several PINs, or a guest could guess at the others without end by typing their own."""

_editing = threading.Lock()


def make_data_dir(data_dir: Path) -> None:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{data_dir}: cannot make the data folder: {error.strerror}") from error


def find_token(data_dir: Path) -> str:
    """From the environment, or else from the data folder, where it is made on first use."""
    path = data_dir / "token"
    if token := os.environ.get(TOKEN_VARIABLE, "").strip() or _read_secret(path):
        return token
    token = secrets.token_urlsafe(24)
    _write_secret(path, token)
    return token


def keep_token(data_dir: Path, token: str) -> None:
    """Write back a token that went with its folder, so that nobody is signed out by a restart."""
    if not os.environ.get(TOKEN_VARIABLE, "").strip() and not (data_dir / "token").exists():
        _write_secret(data_dir / "token", token)


def set_pin(data_dir: Path, pin: str, name: str = "") -> None:
    """Add or change one person's PIN. A running service uses it from its next command on."""
    name = _tidy(name)
    if not (pin.isascii() and pin.isdigit() and len(pin) in PIN_DIGITS):
        raise SettingError(f"a PIN is {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise SettingError(f"a name is at most {MAX_NAME_LENGTH} printable characters")
    with _editing:
        salt, others = (_read_pins(data_dir) or _StoredPins("", {})).without(name)
        if len(others) >= MAX_PINS:
            raise SettingError(f"there are at most {MAX_PINS} PINs; remove one first")
        salt = salt or secrets.token_hex(16)
        if (digest := _hash(pin, salt)) in others.values():
            raise SettingError("that PIN is taken; each person needs their own")
        _write_pins(data_dir, _StoredPins(salt, others | {name: digest}))


def remove_pin(data_dir: Path, name: str) -> None:
    with _editing:
        pins = _read_pins(data_dir)
        if pins is None or (others := pins.without(_tidy(name))) == pins:
            raise NotFoundError(f"there is no PIN named {name!r}")
        _write_pins(data_dir, others)


class PinLock:
    """Guesses are counted per channel, so that a stranger on MQTT cannot lock the dashboard.

    It holds on to PINs whose file is deleted or damaged, for as long as the service runs.
    """

    def __init__(
        self,
        data_dir: Path,
        store: StateStore,
        clock: SystemClock,
        on_guessing: Callable[[int, str], None],
    ) -> None:
        """`on_guessing` is given the number of wrong PINs in a row, and their channel."""
        self.problem: str | None = None
        self._data_dir, self._store, self._clock = data_dir, store, clock
        self._on_guessing = on_guessing
        self._lock = threading.RLock()
        self._one_guess_at_a_time = threading.Lock()
        self._pins = _StoredPins("", {})
        self._is_damaged = False
        self._forgiven_s: dict[str, float] = {}
        self._counts: dict[str, int] = {}
        self._free_at_s: dict[str, float] = {}
        self._read()
        saved, now = store.get("wrong_pins"), clock.now()
        if saved and self.is_set and saved["pin"] in (None, self._pins.salt):
            self._counts = saved["counts"]
            is_same = saved.get("written_ns") in (None, self._written_ns())
            for channel, wait_s in saved["waits_s"].items() if is_same else ():
                gone_s = now.since(Moment(**saved["saved"]))
                self._free_at_s[channel] = now.steady_s + wait_s - gone_s

    @property
    def is_set(self) -> bool:
        self._read()
        return self._is_damaged or bool(self._pins.digests)

    @property
    def names(self) -> list[str]:
        self._read()
        return sorted(self._pins.digests, key=str.casefold)

    def set(self, name: str, pin: str) -> None:
        self._mend()
        set_pin(self._data_dir, pin, name)

    def remove(self, name: str) -> None:
        self._mend()
        remove_pin(self._data_dir, name)

    def check(self, code: str | None, channel: str) -> str | None:
        """Returns the name of the PIN's holder, if it has one."""
        if not code:
            raise self._refusal("this needs the PIN", channel)
        with self._one_guess_at_a_time:
            self._read()
            if not (pins := self._pins).digests:
                raise WrongPinError(DAMAGED_PIN)
            if wait_s := self._wait_s(channel):
                raise LockedOutError(wait_s)
            if (name := pins.holder(code)) is not None:
                self._forgive(channel)
                return name or None
            self._count(channel, count := self._counts.get(channel, 0) + 1)
        if count == TOLD_GUESSES or count >= FREE_GUESSES:
            self._on_guessing(count, channel)
        raise self._refusal("wrong PIN", channel)

    def note_ended_waits(self) -> None:
        """On disk, since after a power cut the clock may not show that they are over."""
        with self._lock:
            if min(self._free_at_s.values(), default=math.inf) <= self._clock.now().steady_s:
                self._save()

    def write_back(self) -> None:
        """For when the data folder has been emptied."""
        if self._pins.digests and not (self._data_dir / "pin").exists():
            _write_pins(self._data_dir, self._pins)

    def _mend(self) -> None:
        """Or a change to one PIN would lose the others, which only memory still has."""
        self._read()
        if self.problem and self._pins.digests:
            _write_pins(self._data_dir, self._pins)

    def _forgive(self, channel: str) -> None:
        now_s = self._clock.now().steady_s
        is_due = now_s - self._forgiven_s.get(channel, -math.inf) >= FORGIVE_EVERY_S
        if self._counts.get(channel) and (is_due or len(self._pins.digests) == 1):
            self._forgiven_s[channel] = now_s
            self._count(channel, 0)

    def _wait_s(self, channel: str) -> int:
        return max(math.ceil(self._free_at_s.get(channel, 0.0) - self._clock.now().steady_s), 0)

    def _refusal(self, message: str, channel: str) -> WrongPinError:
        tries_left = max(FREE_GUESSES - self._counts.get(channel, 0), 1)
        return WrongPinError(message, tries_left, self._wait_s(channel))

    def _read(self) -> None:
        with self._lock:
            pins = None
            with suppress(StoreError):
                pins = _read_pins(self._data_dir)
            if pins:
                if pins.salt != self._pins.salt:  # None of the PINs that were guessed at is left.
                    self._counts = {}
                if pins != self._pins:  # Whoever can set a PIN has no need to guess one.
                    self._free_at_s = {}
                self._pins, self._is_damaged, self.problem = pins, False, None
            elif self._pins.digests:
                self.problem = "the PIN's file is gone or damaged; the PIN holds until a restart"
            elif self._is_damaged or os.path.lexists(self._data_dir / "pin"):
                self._is_damaged, self.problem = True, DAMAGED_PIN

    def _written_ns(self) -> int | None:
        """Shows a change to the PINs without putting anything of them in the database."""
        with suppress(OSError):
            return (self._data_dir / "pin").stat().st_mtime_ns
        return None

    def _count(self, channel: str, count: int) -> None:
        with self._lock:
            self._counts[channel] = count
            if (doublings := count - FREE_GUESSES) >= 0:
                wait_s = min(FIRST_LOCKOUT_S * 2.0 ** min(doublings, 16), LONGEST_LOCKOUT_S)
                self._free_at_s[channel] = self._clock.now().steady_s + wait_s
            self._save()

    def _save(self) -> None:
        now = self._clock.now()
        self._free_at_s = {c: at_s for c, at_s in self._free_at_s.items() if at_s > now.steady_s}
        guesses = {
            "pin": self._pins.salt,
            "written_ns": self._written_ns(),
            "counts": self._counts,
            "waits_s": {channel: at_s - now.steady_s for channel, at_s in self._free_at_s.items()},
            "saved": now._asdict(),
        }
        with self._store.together():
            self._store.put("wrong_pins", guesses)


class _StoredPins(NamedTuple):
    """The file `pin` has a line for each: `scrypt-1 SALT DIGEST NAME`."""

    salt: str
    """One for all, so that a guess takes as long whoever's PIN it is."""
    digests: dict[str, str]
    """By name. The household's own PIN, the only one that version 1 knew, has an empty name."""

    def holder(self, code: str) -> str | None:
        guess = _hash(code, self.salt).encode()
        names = [n for n, own in self.digests.items() if hmac.compare_digest(guess, own.encode())]
        return names[0] if names else None

    def without(self, name: str) -> "_StoredPins":
        kept = {n: own for n, own in self.digests.items() if n.casefold() != name.casefold()}
        return _StoredPins(self.salt, kept) if kept else _StoredPins("", {})


def _read_pins(data_dir: Path) -> _StoredPins | None:
    """None where the file is damaged or gone."""
    if (text := _read_secret(data_dir / "pin")) == NO_PINS:
        return _StoredPins("", {})
    salts, digests = set(), {}
    for line in filter(None, map(str.strip, text.splitlines())):
        match line.split(maxsplit=3):
            case ["scrypt-1", salt, digest, *name] if len(digest) == 2 * HASH_BYTES:
                salts.add(salt)
                digests["".join(name)] = digest
            case _:
                return None
    return _StoredPins(salts.pop(), digests) if len(salts) == 1 else None


def _write_pins(data_dir: Path, pins: _StoredPins) -> None:
    lines = [f"scrypt-1 {pins.salt} {own} {name}".strip() for name, own in pins.digests.items()]
    _write_secret(data_dir / "pin", "\n".join(lines) or NO_PINS)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _hash(pin: str, salt: str) -> str:
    data = pin.encode(errors="replace")
    return hashlib.scrypt(data, salt=salt.encode(), n=2**14, r=8, p=1, dklen=HASH_BYTES).hex()


def _read_secret(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error


def _write_secret(path: Path, secret: str) -> None:
    make_data_dir(path.parent)
    with write_atomically(path, private=True) as file:
        file.write(f"{secret}\n".encode())
