"""Who may give orders: the API token and the PIN."""

import hashlib
import hmac
import math
import os
import secrets
import threading
from pathlib import Path

from stillroom.errors import SettingError, StoreError
from stillroom.files import write_atomically
from stillroom.service.clock import SystemClock
from stillroom.service.errors import LockedOutError, WrongPinError
from stillroom.service.storage.state import StateStore

TOKEN_VARIABLE = "STILLROOM_TOKEN"
PIN_DIGITS = range(4, 17)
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


def set_pin(data_dir: Path, pin: str) -> None:
    """Store a salted hash. A running service uses it from its next command on."""
    if not (pin.isascii() and pin.isdigit() and len(pin) in PIN_DIGITS):
        raise SettingError(f"a PIN is {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
    salt = secrets.token_hex(16)
    _write_secret(data_dir / "pin", f"scrypt-1 {salt} {_hash(pin, salt)}")


class PinLock:
    """Guesses are counted per channel, so that a stranger on MQTT cannot lock the dashboard."""

    def __init__(self, data_dir: Path, store: StateStore, clock: SystemClock) -> None:
        self._path = data_dir / "pin"
        self._store = store
        self._clock = clock
        self._one_guess_at_a_time = threading.Lock()
        self._wrong: dict[str, int] = store.get("wrong_pins", {})
        self._last_wrong_s = dict.fromkeys(self._wrong, clock.now().steady_s)

    @property
    def is_set(self) -> bool:
        return self._path.exists()

    def check(self, code: str | None, channel: str) -> None:
        if not code:
            raise WrongPinError("this needs the PIN")
        with self._one_guess_at_a_time:
            if (wait_s := self._wait_s(channel)) > 0:
                raise LockedOutError(math.ceil(wait_s))
            is_right = self._matches(code)
            wrong = 0 if is_right else self._wrong.get(channel, 0) + 1
            if wrong != self._wrong.get(channel, 0):
                self._wrong[channel] = wrong
                self._last_wrong_s[channel] = self._clock.now().steady_s
                with self._store.together():
                    self._store.put("wrong_pins", self._wrong)
        if not is_right:
            raise WrongPinError("wrong PIN")

    def _wait_s(self, channel: str) -> float:
        doublings = self._wrong.get(channel, 0) - FREE_GUESSES
        if doublings < 0:
            return 0.0
        lockout_s = min(FIRST_LOCKOUT_S * 2.0 ** min(doublings, 16), LONGEST_LOCKOUT_S)
        return self._last_wrong_s[channel] + lockout_s - self._clock.now().steady_s

    def _matches(self, code: str) -> bool:
        match _read_secret(self._path).split():
            case ["scrypt-1", salt, digest]:
                return hmac.compare_digest(_hash(code, salt).encode(), digest.encode())
        raise WrongPinError("the stored PIN is damaged; set it again with `stillroom init --pin`")


def _hash(pin: str, salt: str) -> str:
    data = pin.encode(errors="replace")
    return hashlib.scrypt(data, salt=salt.encode(), n=2**14, r=8, p=1, dklen=32).hex()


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
