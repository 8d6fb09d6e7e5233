import os

import pytest
from small_sets import CUT_SETS, OWN_SETS, saved

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.study import load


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
