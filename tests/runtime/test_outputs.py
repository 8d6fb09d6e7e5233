import errno
import os
import stat
from pathlib import Path

import pytest

from bevlens.metrics import InputError
from bevlens.metrics.runtime.errors import ResourceError
from bevlens.metrics.runtime.outputs import check_outputs, write, written


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels/deep").mkdir(parents=True)
    for name in ("labels/l.csv", "run.csv", "elsewhere.csv"):
        Path(name).write_text("earlier")
    Path("linked").symlink_to("labels")
    Path("labels/link.csv").symlink_to("../elsewhere.csv")
    Path("hard.csv").hardlink_to("run.csv")


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["run.csv"], "is one of the inputs"),
        (["hard.csv"], "is one of the inputs"),
        (["linked"], "is one of the inputs"),
        (["labels/l.csv"], "lies in labels"),
        (["labels/link.csv"], "lies in labels"),
        (["linked/deep/new/o.csv"], "lies in labels"),
        (["o.csv", "labels/../o.csv"], "two outputs"),
        (["-", "-"], "two outputs"),
    ],
)
def test_an_output_may_not_take_the_place_of_anything_else(here, outputs, message):
    with pytest.raises(InputError, match=message):
        check_outputs(map(Path, outputs), [Path("labels"), Path("run.csv")])


def test_an_output_may_stand_beside_an_input(here):
    check_outputs([Path("labels.csv"), Path("labels/../o.csv"), Path("-"), None], [Path("labels"), Path("run.csv")])
    write(Path("labels.csv"), "≥")
    assert Path("labels.csv").read_bytes() == "≥".encode()


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), ResourceError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(here, failure, raised):
    before = sorted(Path().iterdir())
    with pytest.raises(raised), written(Path("run.csv")) as file:
        file.write(b"half")
        raise failure
    assert (Path("run.csv").read_text(), sorted(Path().iterdir())) == ("earlier", before)


def test_a_link_stays_a_link_a_pipe_a_pipe_and_permissions_are_kept(here):
    Path("elsewhere.csv").chmod(0o640)
    write(Path("labels/link.csv"), "new")
    assert (Path("elsewhere.csv").read_text(), stat.S_IMODE(Path("elsewhere.csv").stat().st_mode)) == ("new", 0o640)
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(Path("pipe"), "through")
    assert os.read(reader, 99) == b"through" and Path("pipe").is_fifo()
    os.close(reader)
