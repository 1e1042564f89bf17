"""Changes to a running alarm, stepped by hand."""

import os
from contextlib import suppress

import pytest

from stillroom.errors import SettingError, StoreError
from stillroom.service.config import load_config
from stillroom.service.control.access import set_pin
from stillroom.service.errors import ConfigFileError, WrongPinError
from tests.service.stepped_system import QUIET, WALKING

UDP = "udp://127.0.0.1:5005"
HALL = {"name": "hall", "source": UDP}
TWO_BOARDS = {"a": QUIET, "b": QUIET}


def edit(system, method, *arguments, code=None):
    system.settings.edit(lambda edit: getattr(edit, method)(*arguments), code)


def look(system):
    for _ in range(2):
        system.settings.look_at_file()
    return " ".join(system.state.problems)


def detector(system, name):
    return system.parts.registry[name].main_stream(system.steady_s).detector


def with_accepted(new_system, **sections):
    system = new_system([HALL], **sections)
    system.run(3, hall=QUIET)
    system.run(3, hall=TWO_BOARDS)
    system.parts.admission.accept("hall", "b", system.steady_s)
    system.run(2, hall=TWO_BOARDS)
    return system


def test_others_see_on_while_a_sensor_comes_and_goes(new_system):
    system = new_system([])
    edit(system, "add_sensor", "hall", UDP)
    system.run(3, hall=QUIET)
    system.command("arm_away")
    before = detector(system, "hall")
    edit(system, "add_sensor", "attic", "udp://127.0.0.1:5006")
    assert system.sensors == {"hall": "quiet", "attic": "unavailable"}
    edit(system, "remove_sensor", "attic")
    assert (system.sensors, detector(system, "hall")) == ({"hall": "quiet"}, before)
    assert system.run(0.1, hall=WALKING).alarm == "triggered"


def test_a_rename_during_an_alarm_keeps_everything_also_over_a_restart(new_system):
    system = new_system([HALL], zone=[{"name": "front", "sensors": ["hall"], "modes": ["away"]}])
    system.run(3, hall=QUIET)
    system.settings.set_sensitivity("hall", 7, None)
    system.command("arm_away")
    system.run(1, hall=WALKING)
    system.store.put("walks", [{"zone": "front"}])
    edit(system, "change_sensor", "hall", {"name": "Flur"})
    edit(system, "change_zone", "front", {"name": "Vorn"})
    assert system.run(16, Flur=WALKING).zones["Vorn"].sensors == ["Flur"]
    assert system.store.get("walks") == [{"zone": "Vorn"}]
    [incident] = system.incidents
    assert (incident.sensors, incident.zones) == (("Flur",), ("Vorn",))
    assert [(clip.sensor, clip.duration_s > 15) for clip in incident.clips] == [("Flur", True)]
    assert [alert.kind for alert in system.alerts] == ["intrusion"]

    learnt = detector(system, "Flur").packets
    system.parts.finish()
    system.crash()
    flur = system.run(0.1, Flur=QUIET).sensors["Flur"]
    assert (flur.sensitivity, flur.link.sender) == (7, "a")
    assert detector(system, "Flur").packets > learnt > 300

    edit(system, "add_sensor", "hall", "udp://127.0.0.1:5006")
    assert [system.parts.registry.id_of(name) for name in system.sensors] == ["hall", "hall_2"]


def test_a_port_is_not_read_twice_under_another_spelling(new_system, tmp_path):
    (link := tmp_path / "by-id").symlink_to("/dev/ttyUSB7")
    system = new_system([HALL, {"name": "usb", "source": f"serial://{link}"}])
    for source, message in (
        (UDP, "name it under New senders"),
        ("UDP://0.0.0.0:5005/", f"already read, as {UDP} by 'hall'"),
        ("/dev/ttyUSB7?baud=115200", "already read, .* by 'usb'"),
    ):
        with pytest.raises(SettingError, match=message):
            edit(system, "add_sensor", "twin", source)
    with pytest.raises(SettingError, match="already read"):
        edit(system, "change_sensor", "usb", {"source": f"{UDP}?from=127.0.0.1"})
    edit(system, "change_sensor", "usb", {"source": "/dev/ttyUSB7?baud=115200"})
    edit(system, "add_sensor", "attic", UDP, "b")
    assert list(system.sensors) == ["hall", "usb", "attic"]


def test_a_board_that_was_named_as_a_new_sender_can_be_replaced(new_system):
    system = new_system([HALL, HALL | {"name": "attic", "sender": "b", "sensitivity": 7}])
    system.run(3, hall=TWO_BOARDS)
    [new] = system.run(12, hall={"a": QUIET, "c": QUIET}).new_senders
    assert (new.sender, new.may_replace) == ("c", ["attic"])
    system.settings.replace_board("attic", "c", None)
    attic = system.run(3, hall={"a": QUIET, "c": QUIET}).sensors["attic"]
    assert (attic.state, attic.link.sender, attic.sensitivity) == ("quiet", "c", 7)
    assert load_config(system.path).sensor[1].sender == "c"


def test_an_accepted_sensor_has_its_own_sensitivity_until_it_is_forgotten(new_system):
    system = with_accepted(new_system)
    for name, value, wanted in (("hall", 2, [2, 5]), ("hall-b", 8, [2, 8])):
        system.settings.set_sensitivity(name, value, None)
        system.crash()
        assert [sensor.sensitivity for sensor in system.state.sensors.values()] == wanted
    system.settings.remove_sensor("hall-b", None)
    assert (list(system.sensors), "hall-b" in system.path.read_text()) == (["hall"], False)


@pytest.mark.parametrize(
    ("change", "name", "zones"),
    [
        (("change_sensor", "hall-b", {"name": "den"}), "den", {"all": ["hall", "den"]}),
        (("remove_sensor", "hall"), "hall-b", {"all": ["hall-b"]}),
        (
            ("change_zone", "all", {"sensors": ["hall-b"]}),
            "hall-b",
            {"all": ["hall-b"], "hall": ["hall"]},
        ),
    ],
)
def test_an_accepted_sensor_gets_an_entry_when_it_needs_one(new_system, change, name, zones):
    system = with_accepted(new_system, zone=[{"name": "all", "sensors": ["hall"]}])
    system.settings.set_sensitivity("hall-b", 3, None)
    before = detector(system, "hall-b")
    edit(system, *change)
    assert (detector(system, name), system.sensors[name]) == (before, "quiet")
    system.crash()
    sensor = system.state.sensors[name]
    assert (sensor.sensitivity, sensor.link.sender) == (3, "b")
    assert system.parts.registry.id_of(name) == "hall-b"
    assert {name: zone.sensors for name, zone in system.state.zones.items()} == zones


def test_a_zone_and_delays_that_change_while_armed_count_at_once(new_system):
    system = new_system([HALL])
    system.run(3, hall=QUIET)
    system.command("arm_away")
    edit(system, "set_delays", {"away": {"entry_delay_s": 7}})
    edit(system, "add_zone", {"name": "front", "sensors": ["hall"], "modes": ["away"]})
    state = system.run(0.2, hall=WALKING)
    assert (state.alarm, round(state.remaining_s)) == ("pending", 7)


def test_an_edit_by_hand_is_applied_once_disarmed_and_never_overwritten(new_system):
    system = new_system([HALL])
    set_pin(system.values["data_dir"], "2468")
    system.command("arm_away")
    by_hand = system.path.read_text().replace('"hall"', '"lobby"  # by hand')
    system.path.write_text(by_hand)
    assert ("applies once disarmed" in look(system), list(system.sensors)) == (True, ["hall"])
    with pytest.raises(WrongPinError):  # Or a harmless change would let it in without the PIN.
        system.settings.edit(lambda edit: None, None, lambda: False)
    system.command("disarm", "2468")
    assert ("config" in look(system), list(system.sensors)) == (False, ["lobby"])

    system.path.write_text(by_hand + "\n[web]\nport = 9  # later\n")
    system.settings.set_sensitivity("lobby", 3, None)
    assert {"# by hand", "# later"} < set(map(str.strip, comments_in(system.path)))
    assert "web changed, which takes a restart" in look(system)


def comments_in(path):
    return ["#" + line.partition("#")[2] for line in path.read_text().splitlines()]


@pytest.mark.parametrize("text", ["[alarm", "colour = 1", None])
def test_a_broken_file_is_reported_and_left_alone(new_system, text):
    system = new_system([HALL])
    good = system.path.read_text()
    system.path.write_text(text) if text else system.path.unlink()
    assert "the config file is not applied" in look(system)
    with pytest.raises(ConfigFileError, match="mend the config file"):
        system.settings.set_sensitivity("hall", 3, None)
    with suppress(FileNotFoundError):
        assert system.path.read_text() == text
    assert system.run(3, hall=QUIET).sensors["hall"].state == "quiet"
    system.path.write_text(good)
    assert look(system) == ""


def test_a_file_that_is_caught_half_saved_is_not_applied(new_system):
    system = new_system([HALL])
    system.path.write_text("")
    system.settings.look_at_file()
    assert list(system.sensors) == ["hall"]


def test_a_save_by_hand_in_the_middle_of_an_edit_wins(new_system):
    system = new_system([HALL])
    with pytest.raises(ConfigFileError, match="edited just now"):
        system.settings.edit(lambda edit: system.path.write_text("# mine"), None)
    assert system.path.read_text() == "# mine"


def test_the_file_keeps_its_mode_and_its_link_and_a_read_only_one_is_refused(new_system, tmp_path):
    system = new_system([HALL])
    real = system.path.rename(tmp_path / "real.toml")
    system.path.symlink_to(real)
    real.chmod(0o664)
    umask = os.umask(0o077)
    try:
        system.settings.set_sensitivity("hall", 3, None)
    finally:
        os.umask(umask)
    assert (real.stat().st_mode & 0o777, load_config(real).sensor[0].sensitivity) == (0o664, 3)
    real.chmod(0o444)
    with pytest.raises(ConfigFileError, match="read-only"):
        system.settings.set_sensitivity("hall", 4, None)
    assert system.state.sensors["hall"].sensitivity == 3


def test_what_cannot_be_saved_is_not_applied(new_system, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    system = new_system([HALL])
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(StoreError, match="No space"):
        edit(system, "remove_sensor", "hall")
    assert list(system.sensors) == [each.name for each in load_config(system.path).sensor]


def test_only_ports_and_the_network_can_be_typed(new_system, tmp_path):
    system, note, pipe = new_system([HALL]), tmp_path / "note.txt", tmp_path / "pipe"
    note.write_text("mine")
    os.mkfifo(pipe)
    (link := tmp_path / "ttyUSB0").symlink_to(note)
    before = system.path.read_text()
    for source in (
        *(
            f"{scheme}{path}"
            for scheme in ("", "file:", "serial://")
            for path in (note, pipe, link)
        ),
        *(f"replay:{note}", f"file:{note}?baud=9600", f"/dev/serial/../..{note}"),
        *("note.txt", "stdin:", "-", "exec:true", "serial:///dev/null", "/dev/tty"),
    ):
        with pytest.raises(SettingError, match="source"):
            edit(system, "add_sensor", "new", source)
        with pytest.raises(SettingError, match="source"):
            edit(system, "change_sensor", "hall", {"source": source})
    assert system.path.read_text() == before
    for source in ("/dev/ttyUSB9?baud=115200", "/dev/serial/by-id/usb-unplugged", "COM3"):
        edit(system, "change_sensor", "hall", {"source": source})


def test_a_zone_cannot_be_asked_for_more_agreement_than_it_has_sensors(new_system):
    system = new_system(["hall", "den", "loft"])
    flat = {"name": "flat", "sensors": ["hall", "den"]}
    with pytest.raises(SettingError, match="3 sensors cannot agree in a zone that has 2"):
        system.settings.edit(lambda edit: edit.add_zone(flat | {"agree": 3}), None)
    system.settings.edit(lambda edit: edit.add_zone(flat | {"agree": 2}), None)
    for change in ({"agree": 3}, {"sensors": ["loft"]}):
        with pytest.raises(SettingError, match="cannot agree"):
            system.settings.edit(lambda edit, change=change: edit.change_zone("flat", change), None)
    system.settings.remove_sensor("den", None)
    assert [(zone.sensors, zone.agree) for zone in system.settings.config.zone] == [(("hall",), 1)]


def test_a_file_may_ask_for_boards_that_are_yet_to_come_and_the_zone_alarms_meanwhile(new_system):
    system = new_system(zone=[{"name": "flat", "sensors": ["hall"], "agree": 3}])
    system.settings.edit(lambda edit: edit.change_zone("flat", {"agree": 3, "instant": True}), None)
    system.run(3, hall=QUIET)
    system.command("arm_away")
    assert system.run(1, hall=WALKING).alarm == "triggered"
