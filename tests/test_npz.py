import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stillroom.errors import StoreError
from stillroom.npz import read_npz, write_npz

ARRAYS = {"arrays/svm.dual": np.arange(6.0).reshape(2, 3).T, "gamma": np.array(0.5, np.float32)}
DOCUMENTS = {"about.json": {"version": 1}, "metadata": {"channel": 6}}


def written(**options):
    file = io.BytesIO()
    write_npz(file, ARRAYS, DOCUMENTS, **options)
    return file.getvalue()


@pytest.mark.parametrize("compress", [False, True])
def test_everything_comes_back_and_equal_contents_give_equal_bytes(compress):
    data = written(compress=compress)
    arrays, documents = read_npz(io.BytesIO(data), 1000)
    assert (list(arrays), documents) == (list(ARRAYS), DOCUMENTS)
    for name, array in ARRAYS.items():
        assert_array_equal(arrays[name], array, strict=True)
    assert {e.date_time[0] for e in zipfile.ZipFile(io.BytesIO(data)).infolist()} == {1980}
    assert np.load(io.BytesIO(data))["metadata"] == '{"channel": 6}'


def test_a_changed_byte_never_changes_a_value():
    whole = written()
    for position in range(len(whole)):
        data = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        try:
            arrays, _ = read_npz(io.BytesIO(data), 1000)
        except StoreError:
            continue
        for name, array in arrays.items():
            assert_array_equal(array, ARRAYS[name], strict=True)


def test_pickles_and_large_contents_are_refused():
    pickled, large = io.BytesIO(), io.BytesIO()
    np.savez(pickled, a=np.array([{}], object))
    np.savez_compressed(large, a=np.zeros(1 << 20))
    with pytest.raises(StoreError, match="not numeric"):
        read_npz(pickled, 1 << 20)
    with pytest.raises(StoreError, match="at most 1 MiB"):
        read_npz(large, 1 << 20)
    with pytest.raises(TypeError):
        write_npz(io.BytesIO(), {"a": np.array([{}], object)})
