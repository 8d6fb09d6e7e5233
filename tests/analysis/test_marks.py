import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from scenes import car, scored

from bevlens.metrics import InputError
from bevlens.metrics.analysis.failures.marks import Mark, MarkStore

WRONG = Mark("label error", "behind the bus")


def task_of(labels, predictions):
    return scored(labels, predictions)["boxes"].result.task


@pytest.fixture
def store(tmp_path):
    return MarkStore(tmp_path / "new" / "marks.sqlite")


def test_marks_follow_their_objects_through_reordered_files(store):
    first = task_of([car(), car(x=20), car(frame="f2", x=20)], [car(x=30), car(x=40)])
    store.set(first, "label", 1, WRONG)
    store.set(first, "prediction", 0, Mark("model error"))
    again = task_of([car(frame="f2", x=20), car(), car(x=20)], [car(x=40), car(x=30)])
    assert MarkStore(store.path).of_task(again) == {("label", 2): WRONG, ("prediction", 1): Mark("model error")}
    other_run = task_of([car(), car(x=20)], [car(x=30, score=0.5)])
    assert store.of_task(other_run) == {("label", 1): WRONG}


def test_a_mark_can_be_changed_removed_and_exported(store):
    task = task_of([car(), car(x=20)], [car()])
    assert store.get(task, "label", 0) == Mark("") and not store.path.exists()
    for index, mark in ((0, Mark("model error")), (0, WRONG), (1, WRONG), (1, Mark(""))):
        store.set(task, "label", index, mark)
    assert store.table([task])[["frame", "row", "verdict", "note"]].values.tolist() == [["f1", 1, *WRONG]]


def test_viewers_who_write_at_once_lose_nothing(store):
    task = task_of([car(x=10 * i) for i in range(24)], [])
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda index: MarkStore(store.path).set(task, "label", index, WRONG), range(24)))
    assert len(store.of_task(task)) == 24


def test_a_process_that_dies_in_the_middle_of_a_write_leaves_the_marks_whole(store):
    task = task_of([car()], [])
    store.set(task, "label", 0, WRONG)
    dying = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); database.execute('PRAGMA cache_size = 1');"
        "database.execute('UPDATE marks SET note = zeroblob(1000000)'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dying, store.path]).returncode == 9
    assert store.path.stat().st_size > 100_000  # half of the change reached the file
    assert store.get(task, "label", 0) == WRONG


def test_a_newer_or_foreign_file_is_refused_and_left_alone(store):
    task = task_of([car()], [])
    store.set(task, "label", 0, WRONG)
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 2")
    for content, message in ((store.path.read_bytes(), "newer bevlens"), (b"my notes" * 99, "cannot be kept here")):
        store.path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            store.set(task, "label", 0, Mark(""))
        assert store.path.read_bytes() == content
