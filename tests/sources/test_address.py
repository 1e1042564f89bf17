from pathlib import Path

import pytest

from stillroom.errors import SettingError
from stillroom.sources import parse_address


@pytest.mark.parametrize(
    ("url", "fields"),
    [
        ("/dev/ttyUSB0", {"scheme": "serial", "path": Path("/dev/ttyUSB0"), "baud": 921600}),
        ("serial:///dev/esp?BAUD=115200", {"path": Path("/dev/esp"), "baud": 115200}),
        ("/dev/serial/by-path/pci-0000:00:14.0-usb-0:2", {"scheme": "serial"}),
        (" UDP://0.0.0.0:5005/ ", {"scheme": "udp", "host": "0.0.0.0", "port": 5005}),
        ("udp://[::1]:5005", {"host": "::1"}),
        ("feitcsi://localhost?frequency=5180", {"port": 8008, "frequency_mhz": 5180}),
        ("-", {"scheme": "stdin"}),
        ("csi.fifo", {"scheme": "file", "path": Path("/home/csi.fifo")}),
        ("replay:a b.csv?speed=4&loop=true", {"path": Path("/home/a b.csv"), "loop": True}),
        ("file:///tmp/a%20b", {"path": Path("/tmp/a b")}),
    ],
)
def test_addresses_as_people_type_them(url, fields):
    address = parse_address(url, Path("/home"))
    assert {name: getattr(address, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://localhost:80", "unknown kind"),
        ("localhost:5005", "unknown kind"),
        ("udp://:5005", "0.0.0.0"),
        ("udp://127.0.0.1", "HOST:PORT"),
        ("udp://127.0.0.1:99999", "out of range"),
        ("udp://127.0.0.1:5005?from=kitchen", "from"),
        ("/dev/ttyUSB0?buad=9600", "'buad'; serial takes baud"),
        ("/dev/ttyUSB0?baud=fast", "baud"),
        ("replay:a.csv?speed=nan", "speed"),
        ("feitcsi://localhost?format=HT --mode inject", "format"),
        ("stdin:?chip=z80", "unknown chip"),
        ("", "no path"),
    ],
)
def test_a_wrong_address_names_the_cause(url, cause):
    with pytest.raises(SettingError, match=cause):
        parse_address(url)
