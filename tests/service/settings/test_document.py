import tomllib

import pytest

from stillroom.service.install.starter import write_config
from stillroom.service.settings.document import ConfigDocument

HALL, ATTIC = ({"name": name, "source": f"/dev/tty{name}0"} for name in ("hall", "attic"))
LAYOUTS = [
    "[[sensor]]\nname = 'hall'\nsource = '/dev/ttyhall0'\n[mqtt]\nhost = 'h'\n[alarm.night]",
    "mqtt = { host = 'h' }\nalarm = {}\nsensor = [{ name = 'hall', source = '/dev/ttyhall0' }]\n",
    "mqtt.host = 'h'\nalarm.home.exit_delay_s = 1\n[[sensor]]\nname='hall'\nsource='/dev/ttyhall0'",
    "[alarm]\r\n[[sensor]]\r\nname = 'hall'\r\nsource = '/dev/ttyhall0'\r\n[alarm.home]\r\n",
    "[[sensor]]\nname = 'hall'\nsource = 'x'\n[sensor.accepted_sensitivity]\nb = 1\n[mqtt]\nport=1",
]


def comments(text):
    return [line for line in text.splitlines() if line.startswith("#")]


@pytest.mark.parametrize("text", LAYOUTS)
def test_every_way_of_writing_toml_can_be_edited(text):
    document = ConfigDocument(text)
    document.add_entry("sensor", ATTIC | {"sender": None})
    document.drop_entry("sensor", 0)
    document.set_entry("sensor", 0, {"name": 'a "b" # \\ é', "accepted_sensitivity": {"c d": 2.5}})
    document.set("alarm", {"trigger_s": 5})
    document.set("alarm.night", {"exit_delay_s": 0.0})
    document.drop("mqtt")
    values = tomllib.loads(document.text())
    odd = ATTIC | {"name": 'a "b" # \\ é', "accepted_sensitivity": {"c d": 2.5}}
    assert (values["sensor"], values.get("mqtt")) == ([odd], None)
    assert (values["alarm"]["trigger_s"], values["alarm"]["night"]) == (5, {"exit_delay_s": 0})
    assert document.text().count("\r") in (0, document.text().count("\n"))


@pytest.mark.parametrize("source", [None, "/dev/ttyUSB0"])
def test_the_starter_keeps_every_comment_in_order(tmp_path, source):
    write_config(path := tmp_path / "stillroom.toml", source)
    text = starter = path.read_text()
    assert ConfigDocument(text).text() == text
    for change in (
        lambda document: document.add_entry("sensor", ATTIC),
        lambda document: document.set_entry("sensor", 0, {"sensitivity": 3}),
        lambda document: document.set("mqtt", {"host": "h"}),
        lambda document: document.set("alarm.night", {"exit_delay_s": 0}),
        lambda document: document.drop_entry("sensor", 0),
        lambda document: document.drop("mqtt"),
    ):
        change(document := ConfigDocument(text))
        text = document.text()
        assert comments(text) == comments(starter)
    assert tomllib.loads(text).get("sensor") == ([ATTIC] if source else None)


def test_a_config_written_room_by_room_keeps_its_order():
    hall, attic = (
        f"# {name}\n[[sensor]]\nname = '{name}'\n\n# its zone\n[[zone]]\nname = '{name}'\n\n"
        for name in ("hall", "attic")
    )
    document = ConfigDocument(text := f"{hall}[web]\n\n{attic}")
    assert document.text() == text
    document.drop_entry("zone", 0)
    document.add_entry("sensor", {"name": "loft"})
    assert list(filter(None, document.text().splitlines())) == [
        *("# hall", "[[sensor]]", "name = 'hall'", "# its zone", "[web]"),
        *("# attic", "[[sensor]]", "name = 'attic'", "[[sensor]]", 'name = "loft"'),
        *("# its zone", "[[zone]]", "name = 'attic'"),
    ]
