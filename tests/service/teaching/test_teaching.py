"""Takes, names and limits, and what becomes of them. Only the last tests let training finish."""

import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from stillroom.detect.verdicts import Presence
from stillroom.errors import SettingError
from stillroom.methods.contract import Answer
from stillroom.service.backup.restoring import restore
from stillroom.service.backup.writing import back_up
from stillroom.service.config import MqttConfig
from stillroom.service.errors import NotFoundError
from stillroom.service.schemas import RecognitionView
from stillroom.service.teaching import examination
from stillroom.service.teaching.lessons import ENOUGH_TAKES, MAX_TAKES, TAKE_S, Take
from stillroom.service.teaching.progress import lesson_views, next_take
from stillroom.store.fingerprints import FingerprintDatabase
from tests.service.loopback import wait_for
from tests.service.stepped_system import QUIET, WALKING, LevelDetector

AWAY_FOR_S = 30


def teach(system, kind, name="", level=QUIET):
    system.teaching.record("hall", kind, name, 0)
    system.run(TAKE_S[kind] + 0.1, hall=level)
    return system.teaching.view("hall")


def taught(system, sensor="hall"):
    return {one.name: one.takes for one in system.teaching.view(sensor).lessons}


def files(system):
    return sorted((system.values["data_dir"] / "fingerprints").iterdir())


def see_presence(monkeypatch, presence):
    judge = LevelDetector.process

    def process(detector, block):
        return replace(judge(detector, block), presence=np.full(len(block), presence, np.int8))

    monkeypatch.setattr(LevelDetector, "process", process)


def finish_training(system):
    wait_for(lambda: system.teaching.advance() or not system.teaching.view("hall").is_training, 300)
    return system.run(3, hall=QUIET).sensors["hall"]


@pytest.fixture
def system(new_system, monkeypatch):
    """It knows the empty room and the sofa."""
    monkeypatch.setattr("stillroom.service.teaching.recording.AWAY_FOR_S", AWAY_FOR_S)
    system = new_system(alarm={"trigger_s": 2})
    system.run(3, hall=QUIET)
    with pytest.raises(SettingError, match="the empty room first"):
        system.teaching.record("hall", "place", "Sofa", 0)
    teach(system, "empty")
    teach(system, "place", "Sofa", level=3.0)
    return system


@pytest.fixture
def untrained(monkeypatch):
    monkeypatch.setattr("stillroom.service.teaching.models.ModelKeeper.due", lambda *_: {})


@pytest.mark.usefixtures("untrained")
class TestWithoutTraining:
    def test_a_take_holds_neither_the_way_there_nor_the_way_back(self, system):
        system.teaching.record("hall", "place", "door", 5)
        late, system.teaching.advance = system.teaching.advance, lambda: None
        for seconds, level in ((5, WALKING), (10.1, 2.0), (3, WALKING)):
            system.run(seconds, hall=level)
        late()
        with FingerprintDatabase(files(system)[0]) as database:
            [capture] = database.fingerprints()[-1].example.pairs
        assert capture.duration_s == pytest.approx(10, abs=0.2)
        assert set(capture.amplitude[2:, 0, 0]) == {2.0}

    def test_a_take_that_is_spoilt_or_cancelled_is_not_kept(self, system):
        before = system.teaching.view("hall").empty_at
        view = teach(system, "empty", level=WALKING)
        assert (view.take.error, view.empty_at) == (
            "someone was in the room, or close to it",
            before,
        )
        system.teaching.record("hall", "place", "door", 0)
        system.run(2)
        system.run(9, hall=QUIET)
        assert system.teaching.view("hall").take.state == "failed"
        system.teaching.record("hall", "place", "door", 0)
        system.teaching.cancel()
        system.run(11, hall=QUIET)
        assert taught(system) == {"Sofa": 1}

    def test_names_are_one_in_any_case_and_can_be_changed_and_deleted(self, system):
        teach(system, "place", "SOFA")
        teach(system, "action", "'; DROP TABLE pairs --")
        for kind, name in (("action", "sofa"), ("place", "Empty"), ("place", "None")):
            with pytest.raises(SettingError):
                system.teaching.record("hall", kind, name, 0)
        with pytest.raises(SettingError, match="already the name"):
            system.teaching.rename("hall", "'; DROP TABLE pairs --", "sofa")
        system.teaching.rename("hall", "Sofa", "../sofa")
        assert taught(system) == {"../sofa": 2, "'; DROP TABLE pairs --": 1}
        system.teaching.remove("hall", "../sofa", only_latest=True)
        system.teaching.remove("hall", "'; DROP TABLE pairs --")
        assert taught(system) == {"../sofa": 1}
        with pytest.raises(NotFoundError):
            system.teaching.remove("hall", "empty")
        system.teaching.remove("hall", None)
        assert (taught(system), files(system)) == ({}, [])

    def test_what_is_kept_is_bounded(self, system, monkeypatch):
        for _ in range(MAX_TAKES):
            teach(system, "place", "Sofa")
        for _ in range(3):
            teach(system, "empty")
        with FingerprintDatabase(files(system)[0]) as database:
            empties = {one.added_s for one in database.entries() if one.label == "empty"}
        assert (taught(system), len(empties)) == ({"Sofa": MAX_TAKES}, 3)
        monkeypatch.setattr("stillroom.service.teaching.lessons.MAX_NAMES", 1)
        with pytest.raises(SettingError, match="at most 1 places and actions"):
            system.teaching.record("hall", "place", "door", 0)
        monkeypatch.setattr("stillroom.service.teaching.lessons.MAX_PACKET_BYTES", 50_000)
        with pytest.raises(SettingError, match="MB of packets"):
            system.teaching.record("hall", "place", "Sofa", 0)

    @pytest.mark.parametrize("case", ["away", "disarm", "arm_home", "came in", "breathes"])
    def test_only_a_room_that_is_known_to_be_empty_is_refreshed(self, system, case, monkeypatch):
        before = system.teaching.view("hall").empty_at
        system.command(case if "arm" in case else "arm_away")
        system.run(2, hall=QUIET)
        if case == "came in":
            system.run(1, hall=WALKING)
            assert system.run(15, hall=QUIET).alarm == "armed_away"
            system.crash()
        if case == "breathes":
            see_presence(monkeypatch, Presence.BREATHING)
        assert system.run(AWAY_FOR_S + 15, hall=QUIET).sensors["hall"].state == "quiet"
        assert (system.teaching.view("hall").empty_at > before) == (case == "away")

    @pytest.mark.parametrize("presence", [Presence.CLEAR, Presence.UNKNOWN])
    def test_a_place_s_name_holds_up_a_refresh_only_where_presence_cannot_tell(
        self, system, presence, monkeypatch
    ):
        before = system.teaching.view("hall").empty_at
        see_presence(monkeypatch, presence)
        sofa = RecognitionView(label="Sofa", confidence=1)
        monkeypatch.setattr(system.parts.registry, "answer", lambda *_: sofa)
        system.command("arm_away")
        system.run(AWAY_FOR_S + 15, hall=QUIET)
        assert (system.teaching.view("hall").empty_at > before) == (presence == Presence.CLEAR)

    @pytest.mark.parametrize("how", ["forget", "replace"])
    def test_it_goes_with_the_board_even_across_a_crash(self, system, how):
        system.run(5, hall={"b": QUIET})
        if how == "forget":
            system.settings.forget_sensor("hall", None)
        else:
            system.settings.replace_board("hall", "b", None)
        assert files(system)
        system.crash()
        assert (taught(system), files(system)) == ({}, [])

    def test_it_follows_a_board_to_its_new_address(self, system):
        registry, [old] = system.parts.registry, files(system)
        registry.memory.pass_on(registry["hall"], "moved")
        registry["hall"].key = "moved"
        assert (taught(system), files(system)) == ({"Sofa": 1}, [old.with_name("moved.db")])

    def test_a_damaged_database_is_told_and_can_be_cleared(self, system):
        files(system)[0].write_bytes(b"junk" * 2000)
        system.crash()
        assert system.run(3, hall=QUIET).sensors["hall"].state == "quiet"
        assert "cannot open the fingerprint database" in system.teaching.view("hall").error
        system.teaching.remove("hall", None)
        assert teach(system, "empty").error is None


def test_no_take_is_tried_on_a_model_that_was_fitted_to_it(monkeypatch):
    class Parrot:
        """Knows what it was fitted to, and nothing else."""

        def settings(self):
            return None

        def fit(self, task, examples, settings):
            return {one.pairs[0][0]: one.label for one in examples}

        def classify(self, model, clips):
            assert {"a", "b", "once"} <= set(model.values())
            return [
                Answer(label=model.get(clip[0][0], "once"), confidence=1, probabilities={})
                for clip in clips
            ]

    monkeypatch.setattr(examination, "find_method", lambda *_: Parrot())
    takes = [Take("place", name, at, ()) for at, name in enumerate([*"a" * 7, *"b" * 6, "once"])]
    examples = {t: [type("Example", (), {"pairs": [[t.at] * 10], "label": t.name})] for t in takes}
    answers = examination.held_out_answers("location", examples)
    assert answers == {"a": ["once"] * 7, "b": ["once"] * 6, "once": []}


@pytest.mark.parametrize(("kind", "verdict"), [("place", "b"), ("action", "a")])
def test_a_place_is_tried_second_by_second_as_it_is_live(monkeypatch, kind, verdict):
    def by_majority(_, clips):
        labels = (max("ab", key=clip[0].count) for clip in clips)
        return [Answer(label=label, confidence=1, probabilities={}) for label in labels]

    monkeypatch.setattr(examination, "find_method", lambda *_: Mock(classify=by_majority))
    takes = [Take(kind, "a", at, ()) for at in range(ENOUGH_TAKES)]
    examples = {take: [Mock(pairs=["aaaaaaabbb"])] for take in takes}
    assert examination.held_out_answers("location", examples) == {"a": [verdict] * ENOUGH_TAKES}


def test_a_few_lucky_takes_do_not_make_a_place_well_known():
    takes = [Take("place", "a", at, ()) for at in range(3)]
    [view] = lesson_views(takes, {"place": {"held_out": {"a": [*"aaa"]}}})
    assert view.standing == "untried"


def test_the_next_take_goes_round_and_then_to_what_is_weak():
    takes = [Take("empty", "empty", 0, ())]
    for name in "ab":
        takes.append(Take("place", name, len(takes), ()))
    while advice := next_take(takes, lesson_views(takes, {})):
        takes.append(Take(advice.kind, advice.name, len(takes), ()))
    assert [take.name for take in takes] == ["empty", *"ab" * ENOUGH_TAKES, "empty"]
    held_out = {"a": [*"aaaaa", None], "b": [*"bbbba", None]}
    views = lesson_views(takes, {"place": {"held_out": held_out}})
    assert [(v.standing, v.right, v.mistaken_for) for v in views] == [
        ("good", 5, []),
        ("weak", 4, ["a"]),
    ]
    assert next_take(takes, views).name == "b"
    assert "walk away" in next_take([*takes, Take("place", "b", len(takes), ())], views).reason
    assert next_take([*takes, Take("place", "b", 86_400, ())], views).kind == "empty"


def test_models_outlast_renames_and_a_restore_and_go_with_their_last_name(system, tmp_path):
    teach(system, "action", "wave", level=WALKING)
    system.teaching.rename("hall", "Sofa", "Couch")
    hall = finish_training(system)
    assert ([c.label for c in hall.cells], hall.activities) == (
        ["Couch", "empty"],
        ["empty", "wave"],
    )

    system.settings.edit(lambda edit: edit.change_sensor("hall", {"name": "porch"}), None)
    back_up(system.path, tmp_path / "backup")
    system.teaching.remove("porch", "wave")
    assert system.run(1, porch=QUIET).sensors["porch"].activities == []
    system.stop()
    restore(system.path, tmp_path / "backup")
    system.start()
    assert system.state.sensors["porch"].activities == ["empty", "wave"]
    assert taught(system, "porch") == {"Couch": 1, "wave": 1}
    assert not system.teaching.view("porch").is_training


def test_home_assistant_gets_what_is_taught_with_no_change_to_the_config(system, monkeypatch):
    broker = Mock(is_connected=True, greetings=1, error=None)
    monkeypatch.setattr("stillroom.service.mqtt.publisher.Broker", lambda *_: broker)
    system.parts.use_broker(MqttConfig(host="127.0.0.1"))

    def entities():
        system.run(1, hall=QUIET)
        sent = dict(call.args for call in broker.publish_state.call_args_list)
        return json.loads(sent["homeassistant/device/stillroom/config"])["components"]

    finish_training(system)
    assert entities()["position_hall"]["options"] == ["Sofa", "empty"]
    system.teaching.remove("hall", "Sofa")
    assert "position_hall" not in entities()


def test_a_training_that_fails_is_told_and_is_no_problem_of_the_alarm(system, monkeypatch):
    monkeypatch.setattr("stillroom.service.teaching.trainer.TRAINING_LIMIT_S", 0)
    system.teaching.rename("hall", "Sofa", "Couch")
    finish_training(system)
    assert "training took over" in system.teaching.view("hall").error
    assert system.state.problems == []
