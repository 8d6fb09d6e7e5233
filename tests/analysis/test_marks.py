import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from scenes import car, counts, labelled, predicted, scored

from bevlens.metrics import InputError, load, object_table
from bevlens.metrics.analysis.failures.exported_marks import read_marks
from bevlens.metrics.analysis.failures.label_errors import rules_setting_aside
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Mark, login_name
from bevlens.metrics.analysis.table_files import table_bytes

FORMAT_1 = Path(__file__).parents[1] / "project/format_1/marks.sql"
WRONG = Mark("label error", "behind the bus")


def marks_on(store, task):
    return {place: opinions.mark for place, opinions in store.review(task).opinions.items()}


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
    assert marks_on(MarkStore(store.path), again) == {("label", 2): WRONG, ("prediction", 1): Mark("model error")}
    other_run = task_of([car(), car(x=20)], [car(x=30, score=0.5)])
    assert marks_on(store, other_run) == {("label", 1): WRONG}


def test_a_mark_can_be_changed_removed_and_exported(store):
    task = task_of([car(), car(x=20)], [car()])
    assert marks_on(store, task) == {} and not store.path.exists()
    for index, mark in ((0, Mark("model error")), (0, WRONG), (1, WRONG), (1, Mark(""))):
        store.set(task, "label", index, mark)
    assert store.table([task])[["frame", "row", "verdict", "note"]].values.tolist() == [["f1", 1, *WRONG]]


def test_viewers_who_write_at_once_lose_nothing(store):
    task = task_of([car(x=10 * i) for i in range(24)], [])
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda index: MarkStore(store.path).set(task, "label", index, WRONG), range(24)))
    assert len(marks_on(store, task)) == 24


def test_a_process_that_dies_in_the_middle_of_a_write_leaves_the_marks_whole(store):
    task = task_of([car()], [])
    store.set(task, "label", 0, WRONG)
    dying = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); database.execute('PRAGMA cache_size = 1');"
        "database.execute('UPDATE marks SET note = zeroblob(1000000)'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dying, store.path]).returncode == 9
    assert store.path.stat().st_size > 100_000  # half of the change reached the file
    assert marks_on(store, task) == {("label", 0): WRONG}


def test_a_newer_or_foreign_file_is_refused_and_left_alone(store):
    task = task_of([car()], [])
    store.set(task, "label", 0, WRONG)
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 3")
    for content, message in ((store.path.read_bytes(), "newer bevlens"), (b"my notes" * 99, "cannot be kept here")):
        store.path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            store.set(task, "label", 0, Mark(""))
        assert store.path.read_bytes() == content


@pytest.mark.parametrize("statement", ["CREATE TABLE users (name)", "UPDATE marks SET marked_at = x'00'"])
def test_another_database_or_a_damaged_row_is_a_message(store, statement):
    task = task_of([car()], [])
    store.path.parent.mkdir()
    if "marks" in statement:
        store.set(task, "label", 0, WRONG)
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute(statement)
    before = store.path.read_bytes()
    for attempt in (lambda: store.table([task]), lambda: store.set(task, "label", 0, Mark("model error"))):
        with pytest.raises(InputError, match=r"marks\.sqlite"):
            attempt()
    assert store.path.read_bytes() == before


def test_each_reviewer_has_their_own_mark_and_every_change_is_kept(store):
    task = task_of([car()], [])
    store.set(task, "label", 0, Mark("label error", "beh"), "ana")
    store.set(task, "label", 0, WRONG, "ana")  # still typing
    store.set(task, "label", 0, Mark("model error"), "ben")
    review = store.review(task)
    assert review.opinions["label", 0].is_disputed and not review.label_errors
    store.set(task, "label", 0, Mark(""), "ben")
    review = store.review(task)
    assert review.label_errors == {("label", 0)}
    history = [(each.reviewer, each.mark) for each in review.history["label", 0]]
    assert history == [("ana", WRONG), ("ben", Mark("model error")), ("ben", Mark(""))]


@pytest.mark.parametrize("scenes", [(None, "a"), ("a", None), ("a", "b")])
def test_a_labels_mark_shows_whatever_a_run_calls_the_scene(store, scenes):
    first, second = (task_of([car()], [car(x=30, **({"scene": name} if name else {}))]) for name in scenes)
    store.set(first, "label", 0, WRONG)
    assert marks_on(store, second) == {("label", 0): WRONG}
    store.set(second, "label", 0, Mark("model error"))
    assert store.table([first, second])["verdict"].tolist() == ["model error"]


def test_a_mark_stays_in_its_own_scene(store):
    task = task_of([car(scene="a"), car(scene="b")], [car(scene="a")])
    store.set(task, "label", 1, WRONG)
    assert marks_on(store, task) == {("label", 1): WRONG}


def test_format_1_is_read_untouched_and_migrates_whole_with_the_first_change(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    store = MarkStore()
    store.path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript(FORMAT_1.read_text())
        rows = database.execute("SELECT * FROM marks ORDER BY marked_at").fetchall()
    content, before = store.path.read_bytes(), store.changes()
    assert [(*each.identity, *each.mark, *each[2:]) for each in before] == [(*row, login_name()) for row in rows]
    assert store.path.read_bytes() == content
    store.set(task_of([car()], []), "label", 0, WRONG, "ben")
    assert len(store.changes()) == 4 and set(before) < set(store.changes())


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_exported_marks_are_imported_whole_and_once(store, tmp_path, suffix):
    task = task_of([car(frame="007"), car(frame="007", x=20)], [car(frame="007", x=30)])
    store.set(task, "label", 0, Mark("label error", '=1+1, "NA"\nnext'), "@ana")
    store.set(task, "label", 0, Mark("model error", "NA"), "ben")
    store.set(task, "prediction", 0, Mark("", "-see this"), "ben")
    (file := tmp_path / "marks").write_bytes(table_bytes([store.table([task], history=True)], suffix))
    other = MarkStore(tmp_path / "other.sqlite")
    assert [other.add(read_marks(file)) for _ in range(2)] == [3, 0]
    assert other.changes() == store.changes()


def test_an_export_without_reviewers_from_a_spreadsheet_finds_its_objects(store, tmp_path):
    task = task_of([car(frame="007")], [])
    store.set(task, "label", 0, WRONG, "ana")
    table = store.table([task]).drop(columns="reviewer").assign(frame=7, verdict="Label Error")
    table.rename(columns=str.upper).to_csv(file := tmp_path / "marks.csv", sep=";", index=False)
    other = MarkStore(tmp_path / "other.sqlite")
    assert (store.add(read_marks(file)), other.add(read_marks(file))) == (0, 1)
    assert other.review(task).opinions["label", 0].of("unnamed") == WRONG
    table.assign(verdict="wrong").to_csv(file, index=False)
    with pytest.raises(InputError, match="row 2, field verdict: found 'wrong'"):
        read_marks(file)


def test_the_table_of_objects_holds_the_marks(store):
    result = scored([car(), car(x=20)], [car(x=40)])["boxes"].result
    store.set(result.task, "prediction", 0, WRONG, "ana")
    store.set(result.task, "label", 1, WRONG, "ana")
    store.set(result.task, "label", 1, Mark("model error"), "ben")
    cells = object_table(result, store)[["verdict", "note", "reviewer"]].values.tolist()
    assert cells[::2] == [[*WRONG, "ana"], ["label error; model error", "ana: behind the bus", "ana; ben"]]
    assert pd.isna(cells[1]).all()


def test_a_label_error_is_set_aside_with_its_entry_unless_that_has_another_verdict():
    labels = [car(frame=frame, x=x, track=x) for x in (10, 30, 50) for frame in "12"]
    predictions = [car(frame="1", x=12, track=1), car(frame="1", x=70, track=2), car(frame="2", x=50, track=3)]
    part = scored(labels, predictions)["boxes"]
    task = part.result.task
    assert counts(part) == (1, 2, 5)

    def label(x, frame):
        return "label", next(i for i in task.labels.by_frame[frame] if task.labels.center[i, 0] == x)

    errors, others = frozenset({label(10, 1), label(30, 0)}), frozenset({label(30, 1)})
    ruled = task.under(rules_setting_aside(part.result, errors, others))
    assert [ruled.score().summary()[key] for key in ("tp", "fp", "fn")] == [1, 1, 2]
    assert task.score({"iou": 0.6}).summary()["fn"] == 5


def test_a_mark_outlasts_the_renaming_of_its_class_but_not_its_correction(tmp_path):
    def task(classes, names):
        predicted(*(car(cls=name, x=20 * place) for place, name in enumerate(classes))).to_csv(path, index=False)
        return load(labelled(car()), path, conventions={"boxes": {"classes": names}}).run().tasks["boxes"]

    path, store = tmp_path / "run.csv", MarkStore(tmp_path / "marks.sqlite")
    store.set(task(["auto"], {}), "prediction", 0, WRONG)
    assert marks_on(store, task(["auto"], {"auto": "car"})) == {("prediction", 0): WRONG}
    assert marks_on(store, task(["bus", "auto"], {})) == {}
