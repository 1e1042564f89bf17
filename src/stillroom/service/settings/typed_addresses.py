"""An address that comes over the network must not make the service read a file."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from stillroom.errors import SettingError
from stillroom.sources.address import NETWORK_SCHEMES, parse_address

SERIAL_PORT = re.compile(
    r"/dev/(tty[A-Za-z]+\d+|(tty|cu)\.[\w.-]+|rfcomm\d+|pts/\d+|serial\d|serial/by-\w+/[^/]+)"
)
"""Not the computer's own consoles, such as /dev/tty1."""

FILE_OPTION = re.compile(r"[?&;][\s+]*(template|keyfile|subfile|pgp(key|pub|prv))[\s+]*=", re.I)
"""Those with which apprise reads a file. Some would send its text along."""


def check_source(url: str, folder: Path) -> None:
    """Only the network and serial ports, wherever links lead. A port may be unplugged."""
    address = parse_address(url, folder)
    if address.scheme in NETWORK_SCHEMES:
        return
    if address.scheme == "serial":
        device = Path(os.path.realpath(address.path))
        is_device = device.is_char_device() or not device.exists()
        if (SERIAL_PORT.fullmatch(str(device)) and is_device) or re.fullmatch(
            r"(?i)COM\d+", str(address.path)
        ):
            return
    raise SettingError(
        f"source {url!r}: give a serial port such as /dev/ttyUSB0, or a network address such as"
        " udp://0.0.0.0:5005; files and pipes can be named only in the config file"
    )


def check_alert_url(url: str) -> None:
    if found := FILE_OPTION.search(unquote(url)):
        raise SettingError(f"`{found[1]}` names a file, which only the config file may do")
