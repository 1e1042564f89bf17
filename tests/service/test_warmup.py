import subprocess
import sys

from stillroom.methods.examples import Example
from stillroom.methods.registry import find_method, method_names
from stillroom.store.models import save_model
from tests.service.models import record, train_on_radio

SCRIPT = """
import sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from stillroom.detect.methods import new_detector
from stillroom.formats import DatagramDecoder
from stillroom.methods.contract import Tuning
from stillroom.service.config import SensorConfig
from stillroom.service.install.warmup import exercise
from stillroom.service.sensors.setup import SensorSetup
from tests.sources.radios import ruview_datagram

def loaded():
    modules = [each for name, each in sys.modules.items() if name.startswith("stillroom")]
    kernels = [each for one in modules for each in vars(one).values() if type(each) in KINDS]
    return {(each.__name__, str(types)) for each in kernels for types in each.signatures}

KINDS = Dispatcher.__subclasses__()
exercise()
before, decoder, detector, blocks = loaded(), DatagramDecoder(), new_detector(), []
assert before
for first in range(0, 6000, 20):
    indices = range(first, first + 20)
    datagrams = [ruview_datagram(i, moving=500 < i < 900, breathing=i > 900) for i in indices]
    blocks += decoder.feed(datagrams, [index / 100 for index in indices])
for block in blocks:
    detector.process(block)
assert detector.outputs["breaths_per_min"]
left = loaded() - before

for key, path in zip(sys.argv[1::2], sys.argv[2::2]):
    entry = SensorConfig.model_construct(name="hall", source="stdin:", **{key: Path(path)})
    setup = SensorSetup(entry, "hall")
    before, detector = loaded(), setup.new_detector(Tuning())
    for block in blocks[:100]:
        detector.process(block)
        for model in setup.recognisers:
            model.process([block], block.stream.sender, 0.0)
            assert not model.problem
    left |= loaded() - before
print(sorted(left))
"""


def test_nothing_is_left_to_compile_while_the_alarm_runs(pytestconfig, tmp_path):
    command = [sys.executable, "-c", SCRIPT]
    examples = [
        Example(pairs=record(moving=label == "motion"), label=label)
        for label in ("empty", "motion")
    ]
    for name in method_names("intrusion"):
        method = find_method(name)
        save_model(method.fit("intrusion", examples, method.settings(None)), tmp_path / name)
        command += ["model", tmp_path / name]
    train_on_radio(tmp_path)
    for task in ("location", "activity"):
        command += [f"{task}_model", tmp_path / f"{task}.model"]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.stdout == "[]\n", run.stderr
