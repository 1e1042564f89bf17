"""Who may give orders: the API token and the PIN."""

import hashlib
import hmac
import math
import os
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stillroom.errors import SettingError, StoreError
from stillroom.files import write_atomically
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.errors import LockedOutError, WrongPinError
from stillroom.service.storage.state import StateStore

TOKEN_VARIABLE = "STILLROOM_TOKEN"
PIN_DIGITS = range(4, 17)
HASH_BYTES = 32
DAMAGED_PIN = "the stored PIN is damaged; set it again with `stillroom init --pin`"
TOLD_GUESSES = 3
FREE_GUESSES = 5
FIRST_LOCKOUT_S = 30.0
LONGEST_LOCKOUT_S = 3600.0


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


def set_pin(data_dir: Path, pin: str) -> None:
    """Store a salted hash. A running service uses it from its next command on."""
    if not (pin.isascii() and pin.isdigit() and len(pin) in PIN_DIGITS):
        raise SettingError(f"a PIN is {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
    salt = secrets.token_hex(16)
    _write_secret(data_dir / "pin", f"scrypt-1 {salt} {_hash(pin, salt)}")


class PinLock:
    """Guesses are counted per channel, so that a stranger on MQTT cannot lock the dashboard.

    It holds on to a PIN whose file is deleted or damaged, for as long as the service runs.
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
        self._path, self._store, self._clock = data_dir / "pin", store, clock
        self._on_guessing = on_guessing
        self._lock = threading.RLock()
        self._one_guess_at_a_time = threading.Lock()
        self._pin: _StoredPin | None = None
        self._counts: dict[str, int] = {}
        self._free_at_s: dict[str, float] = {}
        self._read()
        saved, now = store.get("wrong_pins"), clock.now()
        if saved and self._pin and saved["pin"] in (None, self._pin.salt):
            self._counts = saved["counts"]
            for channel, wait_s in saved["waits_s"].items():
                gone_s = now.since(Moment(**saved["saved"]))
                self._free_at_s[channel] = now.steady_s + wait_s - gone_s

    @property
    def is_set(self) -> bool:
        self._read()
        return self._pin is not None

    def check(self, code: str | None, channel: str) -> None:
        if not code:
            raise self._refusal("this needs the PIN", channel)
        with self._one_guess_at_a_time:
            self._read()
            if not (pin := self._pin) or not pin.digest:
                raise WrongPinError(DAMAGED_PIN)
            if wait_s := self._wait_s(channel):
                raise LockedOutError(wait_s)
            is_right = hmac.compare_digest(_hash(code, pin.salt).encode(), pin.digest.encode())
            count = 0 if is_right else self._counts.get(channel, 0) + 1
            if count != self._counts.get(channel, 0):
                self._count(channel, count)
        if count == TOLD_GUESSES or count >= FREE_GUESSES:
            self._on_guessing(count, channel)
        if not is_right:
            raise self._refusal("wrong PIN", channel)

    def note_ended_waits(self) -> None:
        """On disk, since after a power cut the clock may not show that they are over."""
        with self._lock:
            if min(self._free_at_s.values(), default=math.inf) <= self._clock.now().steady_s:
                self._save()

    def write_back(self) -> None:
        """For when the data folder has been emptied."""
        if self._pin and self._pin.digest and not self._path.exists():
            _write_secret(self._path, f"scrypt-1 {self._pin.salt} {self._pin.digest}")

    def _wait_s(self, channel: str) -> int:
        return max(math.ceil(self._free_at_s.get(channel, 0.0) - self._clock.now().steady_s), 0)

    def _refusal(self, message: str, channel: str) -> WrongPinError:
        tries_left = max(FREE_GUESSES - self._counts.get(channel, 0), 1)
        return WrongPinError(message, tries_left, self._wait_s(channel))

    def _read(self) -> None:
        with self._lock:
            words = []
            with suppress(StoreError):
                words = _read_secret(self._path).split()
            match words:
                case ["scrypt-1", salt, digest] if len(digest) == 2 * HASH_BYTES:
                    if self._pin != (salt, digest):  # Guesses at the old one no longer count.
                        self._counts, self._free_at_s = {}, {}
                    self._pin, self.problem = _StoredPin(salt, digest), None
                case _ if self._pin and self._pin.digest:
                    self.problem = (
                        "the PIN's file is gone or damaged; the PIN holds until a restart"
                    )
                case _ if self._pin or os.path.lexists(self._path):
                    self._pin, self.problem = _StoredPin("", ""), DAMAGED_PIN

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
            "pin": self._pin and self._pin.salt,
            "counts": self._counts,
            "waits_s": {channel: at_s - now.steady_s for channel, at_s in self._free_at_s.items()},
            "saved": now._asdict(),
        }
        with self._store.together():
            self._store.put("wrong_pins", guesses)


class _StoredPin(NamedTuple):
    salt: str
    digest: str
    """Empty where the file is damaged, which opens nothing."""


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
