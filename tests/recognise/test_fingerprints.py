import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stillroom.errors import LabelError, StoreError
from stillroom.recognise.tracking.refresh import refresh
from stillroom.store.fingerprints import FingerprintDatabase
from tests.recognise.scenes import examples_of, record


@pytest.fixture
def database(tmp_path):
    with FingerprintDatabase(tmp_path / "prints.db", create=True) as opened:
        opened.add(examples_of(record(2, trials=1)), added_s=0)
        yield opened


def labels(database):
    return [one.example.label for one in database.fingerprints()]


def tilted(example, amount):
    (capture,) = example.pairs
    tilt = (1 + amount * np.linspace(-1, 1, 30)).astype(np.float32)
    return replace(example, pairs=[replace(capture, csi=capture.csi * tilt)])


def test_packets_and_labels_come_back_unchanged(database):
    example = replace(examples_of(record(2))[1], label="=Küche'; --", groups={"subject": "s1"})
    (id_,) = database.add([example])
    stored = database.fingerprints()[-1]
    assert (stored.id, stored.example.label) == (id_, example.label)
    assert (stored.example.place, stored.example.groups) == (example.place, example.groups)
    assert stored.example.pairs[0].stream == example.pairs[0].stream
    assert_array_equal(stored.example.pairs[0].csi, example.pairs[0].csi)


def test_a_refused_add_or_remove_changes_nothing(database):
    good = examples_of(record(2))[1]
    narrow = replace(good, pairs=[replace(good.pairs[0], csi=good.pairs[0].csi[:, :1])])
    with pytest.raises(LabelError, match="same radios"):
        database.add([good, narrow])
    with pytest.raises(StoreError, match="no fingerprint 99"):
        database.remove([1, 99])
    assert labels(database) == ["empty", "jump", "fall", "squat"]
    assert database.remove([1], label="fall") == 2
    assert labels(database) == ["jump", "squat"]


@pytest.mark.parametrize(("amount", "is_stale"), [(0.08, False), (0.4, True)])
def test_a_new_empty_room_brings_the_others_up_to_date(database, amount, is_stale):
    empty, jump, *_ = examples_of(record(2, trials=1))
    database.add([tilted(empty, amount)], added_s=1000)
    now = tilted(jump, amount).pairs[0].amplitude.mean(axis=0)
    before = np.abs(jump.pairs[0].amplitude.mean(axis=0) - now).mean()
    after = np.abs(database.examples()[1].pairs[0].amplitude.mean(axis=0) - now).mean()
    assert after < before / 2
    stored = database.fingerprints()
    states = refresh([one.example for one in stored], [one.added_s for one in stored])
    assert [state.is_stale for state in states] == [is_stale] * 4 + [False]
    assert_allclose(stored[1].example.pairs[0].csi, jump.pairs[0].csi)


def add_and_die(path, examples):
    class Deadly(dict):
        def __iter__(self):
            os.kill(os.getpid(), signal.SIGKILL)

        keys = __iter__

    last = replace(examples[0])
    object.__setattr__(last, "groups", Deadly(subject="s1"))  # making an example copies them
    with FingerprintDatabase(path) as database:
        database.add(examples[:1])
        database.add([*examples, last])


def test_a_kill_in_mid_write_keeps_what_was_committed(database):
    examples = examples_of(record(2)) * 5
    process = multiprocessing.get_context("spawn").Process(
        target=add_and_die, args=(database.path, examples)
    )
    process.start()
    process.join(120)
    assert process.exitcode == -signal.SIGKILL
    assert labels(database) == ["empty", "jump", "fall", "squat", "empty"]


def test_damaged_packets_are_named_as_such(database):
    with closing(sqlite3.connect(database.path)) as connection, connection:
        connection.execute("UPDATE pairs SET packets = substr(packets, 1, 100)")
    with pytest.raises(StoreError, match="damaged"):
        database.fingerprints()
