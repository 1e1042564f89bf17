"""Source URLs, such as `serial:///dev/ttyUSB0?baud=921600` or `udp://0.0.0.0:5005`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    model_validator,
)

from stillroom.errors import SettingError
from stillroom.formats import ReadOptions, checked_options

SETTINGS = {
    "serial": ("baud",),
    "udp": ("from", "chip"),
    "tcp": ("chip",),
    "tcp-listen": ("from", "chip"),
    "feitcsi": ("frequency", "width", "format", "mode"),
    "espectre": ("origin",),
    "stdin": ("chip",),
    "file": ("chip", "baud"),
    "replay": ("speed", "loop", "rate", "chip"),
}
NETWORK_SCHEMES = ("udp", "tcp", "tcp-listen", "feitcsi", "espectre")
USUAL_PORTS = {"feitcsi": 8008, "espectre": 62587}
EXAMPLES = (
    "/dev/ttyUSB0, udp://0.0.0.0:5005, espectre://HOST, tcp://HOST:PORT, file:PATH, replay:PATH"
    " or stdin:"
)


def _web_origin(text: str) -> str:
    origin = text.strip().lower().removesuffix("/")
    if not re.fullmatch(r"https?://[a-z0-9.:\[\]-]+", origin):
        raise ValueError("write it as https://SITE, with no path")
    return origin


class Address(BaseModel):
    """Where a source's bytes come from."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    url: str
    scheme: str
    host: str = ""
    port: int = 0
    path: Path = Path()

    baud: int = Field(default=921_600, gt=0, le=12_000_000)
    peers: tuple[IPvAnyAddress, ...] = Field(default=(), alias="from")
    """The only hosts that a listening source hears; all when empty."""
    speed: float = Field(default=1.0, gt=0, le=1000)
    loop: bool = False
    rate_hz: float | None = Field(default=None, alias="rate")
    chip: str | None = None
    frequency_mhz: int = Field(default=2412, alias="frequency", ge=2400, le=7125)
    width: Literal["20", "40", "HT40-", "80", "160"] = "20"
    format: Literal["NOHT", "HT", "VHT", "HESU"] = "HT"
    mode: Literal["measure", "measureinject"] = "measure"
    origin: Annotated[str, AfterValidator(_web_origin)] | None = None
    """What the owner of an ESPectre 3 board has chosen to send it as `Origin`."""

    @property
    def read_options(self) -> ReadOptions:
        """Those of its settings that are for the decoder."""
        return checked_options({"rate_hz": self.rate_hz, "chip": self.chip})

    def is_same_port(self, other: Self) -> bool:
        """However the two are spelled, and whatever their settings."""
        if (self.scheme, self.port) != (other.scheme, other.port):
            return False
        if self.scheme in NETWORK_SCHEMES:
            return self.host == other.host or bool({self.host, other.host} & {"0.0.0.0", "::"})
        return os.path.realpath(self.path) == os.path.realpath(other.path)

    @model_validator(mode="after")
    def _check_read_options(self) -> Self:
        _ = self.read_options
        return self


def parse_address(url: str, base_dir: Path = Path()) -> Address:
    """Check a source URL without opening anything.

    >>> address = parse_address("/dev/ttyUSB0?baud=2000000")
    >>> address.scheme, address.baud
    ('serial', 2000000)
    >>> parse_address("udp://0.0.0.0:5005").port
    5005
    """
    url = url.strip()
    try:
        return Address.model_validate({"url": url, **_fields(url, base_dir)})
    except ValidationError as error:
        first = error.errors()[0]
        fault = first["msg"].removeprefix("Value error, ")
        raise SettingError(f"source {url!r}: {first['loc'][0]}: {fault}") from None
    except (ValueError, SettingError) as error:
        raise SettingError(f"source {url!r}: {error}") from None


def _fields(url: str, base_dir: Path) -> dict[str, object]:
    target, _, query = url.partition("?")
    scheme, place = _scheme_and_place(target)
    if scheme not in SETTINGS:
        raise ValueError(f"unknown kind of source; use {EXAMPLES}")

    fields: dict[str, object] = {"scheme": scheme}
    for name, value in parse_qsl(query, keep_blank_values=True):
        name = name.lower()
        if name not in SETTINGS[scheme]:
            known = ", ".join(SETTINGS[scheme])
            raise ValueError(f"unknown setting {name!r}; {scheme} takes {known}")
        fields[name] = value.split(",") if name == "from" else value

    if scheme == "file" and "baud" in fields:
        fields["scheme"] = "serial"
    if scheme in NETWORK_SCHEMES:
        parts = urlsplit(f"//{place}")
        port = parts.port or USUAL_PORTS.get(scheme)
        if not (parts.hostname and port) or parts.username or parts.path.strip("/"):
            listening = (
                "; the host 0.0.0.0 hears every network" if "from" in SETTINGS[scheme] else ""
            )
            raise ValueError(f"write it as {scheme}://HOST:PORT{listening}")
        parts.hostname.encode("idna")  # Sockets raise UnicodeError on a name that fails this.
        fields |= {"host": parts.hostname, "port": port}
    elif scheme != "stdin":
        if not place or "\0" in place:
            raise ValueError(f"it names no path; use {EXAMPLES}")
        is_windows_port = scheme == "serial" and re.fullmatch(r"(?i)COM\d+", place)
        path = Path(os.path.expanduser(place))  # noqa: PTH111 - pathlib's can raise
        fields["path"] = path if is_windows_port else base_dir / path
    return fields


def _scheme_and_place(target: str) -> tuple[str, str]:
    if target in ("-", "stdin", "/dev/stdin"):
        return "stdin", ""
    if re.fullmatch(r"(?i)/dev/(tty|cu\.|serial|pts/|rfcomm).*|COM\d+", target):
        return "serial", target
    if match := re.fullmatch(r"([\w.-]{2,}):(//)?(.*)", target):
        return match[1].lower(), unquote(match[3]) if match[2] else match[3]
    return "file", target


def as_setting(advice: str) -> str:
    """The decoders' advice names command-line options; a source takes them in its address.

    >>> as_setting("name the chip with --chip")
    'name the chip with ?chip='
    """
    return re.sub(r"--(chip|rate)\b", r"?\1=", advice)
