"""What `import stillroom` gives, and that wrong use never crashes or passes for a quiet room."""

import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest

import stillroom
from stillroom import StillroomError
from stillroom.detect.methods import new_detector
from stillroom.methods.registry import start_processor
from tests.detect.rooms import examples, room, trained
from tests.recognise.scenes import action_model, examples_of, record


def test_every_public_name_is_there_and_documented():
    assert all(getattr(stillroom, name).__doc__ for name in stillroom.__all__)
    assert stillroom.__version__ == version("stillroom")


def test_importing_it_loads_nothing_heavy():
    code = "import stillroom, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_reading_options_are_the_same_keywords_everywhere(tmp_path):
    for number, example in enumerate(examples()):
        np.save(tmp_path / f"{number}.npy", example.pairs[0].csi)
    rows = [f"{number}.npy,{example.label}" for number, example in enumerate(examples())]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    with pytest.raises(StillroomError, match="rate"):
        stillroom.read_examples(labels)
    assert stillroom.read_examples(labels, rate_hz=50)[0].pairs[0].rate_hz == pytest.approx(50)
    model = stillroom.train("intrusion", labels, "sied", rate_hz=50)
    assert stillroom.watch(stillroom.read(tmp_path / "3.npy", rate_hz=50), model=model).events()
    assert stillroom.compare(labels, "coherent", rate_hz=50).results[0].metrics.no_data < 0.1
    for call in (stillroom.read_examples, stillroom.compare):
        with pytest.raises(StillroomError, match="rate_hz"):
            call(labels, rate=50)


@pytest.mark.parametrize("model", [lambda: None, lambda: trained("sied")])
def test_a_detector_refuses_another_shape_or_an_earlier_time(model):
    walk = room("walk", seconds=4)
    narrow = replace(walk, csi=walk.csi[:, :1, :20], subcarriers=walk.subcarriers[:20])
    detector = new_detector(model=model())
    detector.process(narrow[:100])
    with pytest.raises(StillroomError, match="after 1 x 20"):
        detector.process(walk[100:])
    with pytest.raises(StillroomError, match="starts at"):
        detector.process(narrow)


def test_a_timeline_refuses_an_earlier_time():
    timeline, clip = start_processor(action_model()), examples_of(record(2))[1].pairs[0]
    timeline.process(clip)
    with pytest.raises(StillroomError, match="starts at"):
        timeline.process(clip)


def test_a_model_that_cannot_be_stored_is_refused(tmp_path):
    with pytest.raises(StillroomError, match="JSON"):
        stillroom.save_model(replace(trained("sied"), summary={"loss": np.nan}), tmp_path / "model")
    assert not any(tmp_path.iterdir())


def test_a_sweep_takes_numpy_numbers():
    found = stillroom.compare(examples(), "widetect", sweeps={"window_s": np.arange(1, 3)})
    names = [point.result.candidate.name for point in found.sweeps]
    assert names == ["widetect window_s=1", "widetect window_s=2"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: stillroom.watch([room("empty"), room("walk")]),
        lambda: stillroom.watch("walk.npz"),
        lambda: stillroom.watch(room("walk").csi),
        lambda: stillroom.watch(None),
        lambda: stillroom.watch(room("walk"), "pads"),
        lambda: stillroom.watch([]),
        lambda: stillroom.watch(room("walk")[:0]),
        lambda: stillroom.watch(room("walk"), model="home.model"),
        lambda: stillroom.watch(room("walk"), model=action_model()),
        lambda: stillroom.watch(room("walk"), method="ensemble"),
        lambda: stillroom.watch(room("walk"), sensitivity="high"),
        lambda: stillroom.watch(room("walk"), sensitivity=float("nan")),
        lambda: stillroom.train("dancing", examples()),
        lambda: stillroom.train("intrusion", []),
        lambda: stillroom.train("intrusion", [room("walk")]),
        lambda: stillroom.train("activity", examples(), "pads"),
        lambda: stillroom.classify(trained("sied"), room("walk")),
        lambda: stillroom.classify(action_model(), "jump.npz"),
        lambda: stillroom.compare(examples(), task="dancing"),
        lambda: stillroom.compare(examples(), "coherent", output="report.pdf"),
        lambda: stillroom.Example(pairs=room("walk"), label="motion"),
        lambda: stillroom.Example(pairs=[room("walk")], label="sofa", x_m="3", y_m=1),
        lambda: stillroom.Example(pairs=[room("walk")], label="sofa", groups=None),
        lambda: stillroom.Label(path="walk.npz", label="motion", start_s="1"),
        lambda: stillroom.read(None),
        lambda: stillroom.read("walk\0.npz"),
        lambda: stillroom.write(room("walk"), None),
        lambda: stillroom.read_labels(["labels.csv"]),
        lambda: stillroom.load_model(trained("sied")),
        lambda: stillroom.save_model("home.model", trained("sied")),
        lambda: stillroom.save_model(trained("sied"), None),
        lambda: stillroom.train(None, examples()),
        lambda: stillroom.train("intrusion", examples(), "sied", 3),
        lambda: stillroom.compare(examples(), 3),
        lambda: stillroom.compare(examples(), "sied", by=3),
        lambda: stillroom.compare(examples(), "sied", jobs=0),
        lambda: stillroom.compare(examples(), "sied", output=3),
        lambda: stillroom.compare(examples(), "sied", settings=["window_s"]),
        lambda: stillroom.compare(examples(), "sied", sweeps={"window_s": 2}),
        lambda: room("walk").between(None, 1),
        lambda: room("walk")[1.5:2],
    ],
)
def test_wrong_use_gets_our_own_error(call):
    with pytest.raises(StillroomError):
        call()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda walk: replace(walk, csi=walk.csi * np.nan),
        lambda walk: replace(walk, csi=walk.csi * 0),
        lambda walk: replace(walk, time_s=walk.time_s * 0),
        lambda walk: walk[:1],
    ],
)
def test_what_cannot_be_judged_is_a_gap(spoil):
    assert stillroom.watch(spoil(room("walk"))).gaps()
