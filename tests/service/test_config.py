import re
from pathlib import Path

import pytest

from stillroom.errors import SettingError
from stillroom.service.config import load_config
from stillroom.service.install.starter import write_config

SENSOR = '[[sensor]]\nname = "hall"\nsource = "udp://127.0.0.1:5005"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.toml").write_bytes(text.encode())
        return load_config(tmp_path / "config.toml")

    return load


def test_defaults_are_safe_and_paths_start_at_the_file(load, tmp_path):
    config = load(SENSOR + 'model = "hall.model"')
    assert (config.web.host, config.web.port) == ("127.0.0.1", 8750)
    assert config.data_dir == tmp_path / "state"
    assert config.sensor[0].model == tmp_path / "hall.model"
    assert config.folder == tmp_path


def test_a_mode_overrides_only_the_delays_that_it_names(load):
    config = load("[alarm]\nexit_delay_s = 45\n[alarm.night]\nentry_delay_s = 0\n" + SENSOR)
    assert config.rules.delays == {"away": (45, 30), "home": (45, 30), "night": (45, 0)}


def test_a_file_saved_on_windows_reads_the_same(load):
    assert dict(load("\ufeff" + SENSOR.replace("\n", "\r\n"))) == dict(load(SENSOR))


def test_an_accent_matches_however_it_was_typed(load):
    text = SENSOR.replace("hall", "Ku\u0308che") + "[[zone]]\nname = 'z'\nsensors = ['K\xfcche']"
    assert load(text).sensor[0].name == "K\xfcche"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datadir = 'x'\n" + SENSOR, "unknown key 'datadir'; did you mean 'data_dir'?"),
        ("[alarm]\nexit_delay = 5\n" + SENSOR, "alarm: unknown key 'exit_delay'; did you mean"),
        (SENSOR + "colour = 1", "sensor[1]: unknown key 'colour'"),
        ("[alarm]\nexit_delay_s = -1\n" + SENSOR, "alarm.exit_delay_s: Input should be greater"),
        ("[alarm]\nexit_delay_s = nan\n" + SENSOR, "alarm.exit_delay_s"),
        ("[alarm]\nexit_delay_s = true\n" + SENSOR, "alarm.exit_delay_s"),
        ("[[sensor]]", "sensor[1].name: is missing"),
        (SENSOR.replace("[[sensor]]", "[sensor]"), "must be written [[sensor]]"),
        (SENSOR * 2, "two sensors are named 'hall'"),
        (SENSOR + SENSOR.replace("hall", "attic"), "each need a sender of their own"),
        (SENSOR + "[[zone]]\nname = 'z'\nsensors = ['hal']", "lists 'hal', which is no sensor"),
        (SENSOR.replace("hall", "a\\nb"), "control characters"),
        (SENSOR + "[mqtt]\nhost = 'h'\ntopic = 'a/#'", "mqtt.topic"),
        (SENSOR + "[mqtt]\nhost = 'h'\nca_file = 'ca.pem'", "needs tls = true"),
        (SENSOR + "[mqtt]\nhost = 'broker:1883'", "mqtt.host: give only a name"),
        ("name = hall", "not valid TOML"),
        pytest.param("#" * 2**21, "at most 1 MB", id="huge"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(SettingError, match=re.escape(message)):
        load(text)


def test_passwords_appear_neither_in_errors_nor_in_reprs(load):
    with pytest.raises(SettingError, match=r"mqtt\.password") as error:
        load(SENSOR + "[mqtt]\nhost = 'h'\nusername = 'u'\npassword = 271828")
    assert "271828" not in str(error.value)
    secrets = "[mqtt]\nhost='h'\nusername='u'\npassword='271828'\n[notify]\nurls=['json://271828']"
    assert "271828" not in repr(load(SENSOR + secrets))


def test_the_starter_config_is_valid_with_every_example_switched_on(load, tmp_path):
    source = 'file:C:\\my "captures"\\$log'
    write_config(tmp_path / "starter.toml", source)
    text = (tmp_path / "starter.toml").read_text()
    assert load(text).sensor[0].source == source
    full = load(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text))
    assert (full.zone[0].name, full.mqtt.username, full.limits.senders) == (
        "downstairs",
        "stillroom",
        1024,
    )


@pytest.mark.parametrize("page", ["alarm.md", "home-assistant.md"])
def test_the_configs_in_the_docs_are_valid(load, page):
    text = (Path(__file__).parents[2] / "docs" / "home" / page).read_text()
    blocks = re.findall(r"(?s)```toml\n(.*?)```", text)
    assert blocks
    for block in blocks:
        load(block if "[[sensor]]" in block else SENSOR + block)
