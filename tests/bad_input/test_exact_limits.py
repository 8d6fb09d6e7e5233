import os
import pickle

import pytest
from small_sets import CUT_SETS, OWN_SETS, saved

from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.study import load

BRACKETS = b'"\\"' + b"[" * 200 + b'\\\\"'  # in a string, where they are no nesting


def lists(levels, inside=b""):
    return b"[" * levels + inside + b"]" * levels


def deep_pickle(content, levels):
    note = []
    for _ in range(levels - 1):
        note = [note]
    return pickle.dumps(pickle.loads(content) | {"note": note})


def deep_json(content, levels):
    return content.rstrip()[:-1] + b', "note": %b}' % lists(levels, BRACKETS)


DEEPENED = {
    "coco": ("labels.json", deep_json),
    "points": ("labels.jsonl", deep_json),
    "project": ("bevlens.toml", lambda content, levels: b"note = %b\n%b" % (lists(levels), content)),
    "voc": ("labels/a.xml", lambda xml, levels: xml.replace(b"<size>", b"<a>" * levels + b"</a>" * levels + b"<size>")),
    "streammapnet": ("predictions.pkl", deep_pickle),
}


@pytest.mark.parametrize("name", DEEPENED)
def test_100_levels_are_read_and_101_are_not(name, tmp_path):
    files, (path, deepened) = OWN_SETS[name], DEEPENED[name]
    assert load(*saved(files | {path: deepened(files[path], 99)}, tmp_path)).run().tasks
    with pytest.raises(InputError, match="the limit is 100 levels"):
        load(*saved(files | {path: deepened(files[path], 100)}, tmp_path)).run()


def test_json_that_is_nested_far_into_the_file_is_refused_too(tmp_path):
    labels = OWN_SETS["coco"]["labels.json"][:-1] + b" " * 2**20 + b', "note": %b}' % lists(100_000)
    with pytest.raises(InputError, match="the limit is 100 levels"):
        load(*saved(OWN_SETS["coco"] | {"labels.json": labels}, tmp_path))


@pytest.mark.parametrize(
    "name", ["csv", "json_lines", "maptr", "streammapnet", "coco", "voc", "kitti", "grids", "project", "av2", "waymo"]
)
def test_a_file_past_16_gib_is_refused_unread(name, tmp_path, request):
    files = OWN_SETS.get(name) or CUT_SETS[name](request.getfixturevalue("shared"))
    paths, first = saved(files, tmp_path), tmp_path / next(iter(files))
    os.truncate(first, 16 * 2**30 + 1)  # sparse, so it takes no room
    with pytest.raises(InputError, match="17,179,869,185 bytes in one file"):
        load(*paths).run()
    first.unlink()


def test_a_submission_that_is_read_in_blocks_meets_the_nesting_limit(shared, tmp_path):
    def scored(levels):
        deep = b"[" * (levels - 1) + b"]" * (levels - 1)
        results = (shared / "nuscenes_synthetic/results.json").read_bytes().replace(b"{", b'{"a": %b, ' % deep, 1)
        (tmp_path / "results.json").write_bytes(results)
        return evaluate(shared / "nuscenes_synthetic", tmp_path / "results.json")["boxes"].summary["tp"]

    assert scored(100) > 0
    with pytest.raises(InputError, match="nested too deeply"):
        scored(101)
