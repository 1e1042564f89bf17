import subprocess
import sys

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from stillroom.detect.methods import new_detector
from stillroom.formats import DatagramDecoder
from stillroom.service.install.warmup import exercise
from tests.sources.radios import ruview_datagram

def loaded():
    modules = [each for name, each in sys.modules.items() if name.startswith("stillroom")]
    kernels = [each for one in modules for each in vars(one).values() if type(each) in KINDS]
    return {(each.__name__, str(types)) for each in kernels for types in each.signatures}

KINDS = Dispatcher.__subclasses__()
exercise()
before, decoder, detector = loaded(), DatagramDecoder(), new_detector()
assert before
for first in range(0, 6000, 20):
    indices = range(first, first + 20)
    datagrams = [ruview_datagram(i, moving=500 < i < 900, breathing=i > 900) for i in indices]
    for block in decoder.feed(datagrams, [index / 100 for index in indices]):
        detector.process(block)
assert detector.outputs["breaths_per_min"]
print(sorted(loaded() - before))
"""


def test_nothing_is_left_to_compile_while_the_alarm_runs(pytestconfig):
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.stdout == "[]\n", run.stderr
