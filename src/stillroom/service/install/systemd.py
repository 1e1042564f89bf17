"""Running under systemd: the unit, and the watchdog that restarts a service that hangs."""

import os
import socket
from contextlib import suppress
from pathlib import Path

UNIT = """\
[Unit]
Description=Stillroom Wi-Fi intrusion alarm
After=network.target
RequiresMountsFor={folders}
StartLimitIntervalSec=0

[Service]
User={user}
ExecStart={program} serve {config}
Restart=always
RestartSec=2
WatchdogSec=300
UMask=0077
NoNewPrivileges=true
ProtectSystem=true

[Install]
WantedBy=multi-user.target
"""


def unit(program: Path, config: Path, user: str) -> str:
    """It must be copied to /etc, not linked: systemd reads units before it mounts /home."""
    paths = {"program": program.absolute(), "config": config.absolute()}
    words = {name: _quote(str(path)).replace("$", "$$") for name, path in paths.items()}
    folders = " ".join(_quote(str(path.parent)) for path in paths.values())
    return UNIT.format(user=user, folders=folders, **words)


def feed_watchdog() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(b"WATCHDOG=1", "\0" + address[1:] if address[0] == "@" else address)


def _quote(word: str) -> str:
    r"""One word of a unit's setting.

    >>> print(_quote('/home/my "flat"/100%$'))
    "/home/my \"flat\"/100%%$"
    """
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'
