"""Long JSON lists are decoded a block at a time, with the result of decoding them whole."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from msgspec import Struct

from bevlens.metrics import InputError, evaluate
from bevlens.metrics.readers import json_blocks
from bevlens.metrics.readers.boxes import nuscenes_entries
from bevlens.metrics.readers.files.json_files import Number, vectors
from bevlens.metrics.readers.images import coco
from bevlens.metrics.readers.images.coco_entries import Detection
from bevlens.metrics.readers.json_blocks import list_fields, records
from bevlens.metrics.runtime import disk_cache, processes


class Entry(Struct):
    id: int
    box: tuple[Number, Number]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 100)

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


@pytest.fixture(params=["here", "workers"])
def in_blocks(request, monkeypatch):
    """How many entries fill several spans. Workers import the module anew, so their blocks cannot be made small."""
    monkeypatch.setattr(json_blocks, "SPAN_BLOCKS", 1)
    if request.param == "here":
        monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 100)
        return 40
    monkeypatch.setattr(json_blocks, "WORKER_BYTES", 1)
    monkeypatch.setattr(processes, "CORES", 2)
    return 6000


def saved(folder, document):
    (folder / "results.json").write_text(json.dumps(document), "utf-8-sig")
    return folder / "results.json"


def detections(count, further=0):
    ids = [f"é{n // 7}" if n % 5 else n % 3 for n in range(count)]
    scores = [None, np.nan, *np.random.default_rng(0).random(count - 2).tolist()]
    return [
        {"image_id": ids[n], "category_id": n % 4, "bbox": [n, 0.5, 1e-3, 2], "score": scores[n], "further": further}
        for n in range(count)
    ]


@pytest.mark.parametrize("further", [0, [{"a": 1}, {"a": 2}] * 3, "}, {" * 10])
def test_the_fields_of_a_list_are_those_of_its_entries(tmp_path, in_blocks, further):
    listed = detections(in_blocks, further)
    numbers, codes, values, _ = list_fields(saved(tmp_path, listed), Detection)
    for name in ("bbox", "score"):
        np.testing.assert_array_equal(numbers[name], np.array([each[name] for each in listed], float), strict=True)
    for name in ("image_id", "category_id"):
        assert [values[name][code] for code in codes[name]] == [each[name] for each in listed]
        assert values[name] == list(dict.fromkeys(each[name] for each in listed))


def test_a_fault_in_a_late_block_is_named_by_its_row_and_field(tmp_path, in_blocks):
    listed = detections(in_blocks)
    listed[-3]["score"] = "high"
    with pytest.raises(InputError, match=rf"results.json, row {in_blocks - 2}, field score"):
        list_fields(saved(tmp_path, listed), Detection)


def samples(count, prefix="sample"):
    box = {"size": [1, 2, 3], "rotation": [1, 0, 0, 0], "detection_name": "car", "detection_score": 0.5}
    return {f"{prefix} {n}": [{"translation": [n, k, 0], **box} for k in range(n % 3)] for n in range(count)}


@pytest.mark.parametrize("first", [False, True])
def test_only_a_submissions_results_are_read_whatever_lies_beside_them(tmp_path, in_blocks, first):
    results = samples(in_blocks)
    parts = [("results", results), ("other_results", samples(in_blocks, "other"))]
    path = saved(tmp_path, dict(parts if first else parts[::-1]))
    fields = nuscenes_entries.submitted_fields(path, nuscenes_entries.Detection)
    assert fields.groups == [(token, len(boxes)) for token, boxes in results.items()]
    assert fields.numbers["translation"].tolist() == [box["translation"] for each in results.values() for box in each]


def test_a_sound_submission_is_never_decoded_whole_and_a_fault_names_its_sample(tmp_path, in_blocks, monkeypatch):
    results = samples(in_blocks)
    with monkeypatch.context() as patch:
        patch.delattr(nuscenes_entries, "read_json")
        fields = nuscenes_entries.submitted_fields(saved(tmp_path, {"results": results}), nuscenes_entries.Detection)
    assert fields.groups == [(token, len(boxes)) for token, boxes in results.items()]
    results["sample 38"][1]["size"] = [1, 2]
    with pytest.raises(InputError, match="frame sample 38, row 2, field size"):
        nuscenes_entries.submitted_fields(saved(tmp_path, {"results": results}), nuscenes_entries.Detection)


def test_what_workers_import_is_light():
    modules = f"{nuscenes_entries.__name__}, {Detection.__module__}"
    subprocess.check_call([sys.executable, "-c", f"import sys, {modules}; assert 'pandas' not in sys.modules"])


def test_results_are_decoded_while_the_labels_are_read_unless_the_cache_knows_them(tmp_path, monkeypatch):
    listed = [each | {"image_id": 1, "category_id": 1, "score": 0.5} for each in detections(50)]
    (tmp_path / "labels.json").write_text(
        json.dumps({"images": [{"id": 1}], "categories": [{"id": 1, "name": "car"}], "annotations": listed[:9]})
    )
    files, steps = (tmp_path / "labels.json", saved(tmp_path, listed)), []
    expected = evaluate(*files).to_dict()
    for owner, name in ((json_blocks, "process_map"), (coco, "read_json")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real, name=name: steps.append(name) or real(*given))
    monkeypatch.setattr(json_blocks, "WORKER_BYTES", 2000)
    monkeypatch.setattr(disk_cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(disk_cache, "_MOST_HELD_BYTES", -1)  # so that each entry is written at once
    time.sleep(0.1)  # a file that has just changed is not cached
    for _ in range(2):
        assert evaluate(*files).to_dict() == expected
        assert steps == ["process_map", "read_json"]
