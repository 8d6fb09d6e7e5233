"""Long JSON lists are decoded a block at a time, with the result of decoding them whole."""

import json

import numpy as np
import pytest
from msgspec import Struct

from bevlens.metrics import InputError
from bevlens.metrics.readers.files import json_files
from bevlens.metrics.readers.files.json_files import Number, records, vectors


class Entry(Struct):
    id: int
    box: tuple[Number, Number]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "BLOCK_BYTES", 100)

    def entries(listed, **style):
        (tmp_path / "list.json").write_text(json.dumps(listed, **style), "utf-8-sig")
        return list(records(tmp_path / "list.json", Entry))

    return entries


@pytest.mark.parametrize("further", [0, [{"a": 1}, {"a": 2}] * 9, "}, {" * 40])
@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_a_cut_inside_an_entry_loses_and_repeats_nothing(read, further, style):
    listed = [{"id": n, "box": [n, 0.5], "further": further if n > 20 else 0} for n in range(40)]
    assert read(listed, **style) == [Entry(n, (n, 0.5)) for n in range(40)]


def test_a_fault_is_named_by_its_row_in_the_file(read):
    with pytest.raises(InputError, match=r"row 31.*box"):
        read([{"id": n, "box": [1] if n == 30 else [1, 2]} for n in range(40)])


@pytest.mark.parametrize("count", [0, 1, 15, 16, 2**16])
@pytest.mark.parametrize("gap", [1.5, None])
def test_vectors_keep_every_bit_and_read_null_as_nan(count, gap):
    boxes = [
        (x, y if row else gap) for row, (x, y) in enumerate(np.random.default_rng(0).normal(size=(count, 2)).tolist())
    ]
    found = vectors([Entry(0, box) for box in boxes], "box", 2)
    np.testing.assert_array_equal(found, np.array(boxes, float).reshape(count, 2), strict=True)
