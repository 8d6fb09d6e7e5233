from bevlens.metrics.runtime.reads import stamps_of
from bevlens.metrics.runtime.watch import Watch


def test_only_more_files_like_those_read_count_and_only_in_the_named_folders(tmp_path):
    def written(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return [tmp_path / name for name in names]

    watch = Watch(stamps_of(written("run/a/1/x.npz", "run/a/2/x.npz", "run2/classes.txt")), [tmp_path / "run"])
    written("run/a/1/x.jpg", "run/x.npz", "run2/more.txt", "other/x.npz")
    assert watch.changed(counts_own_saves=False) == []
    written("run/a/2/y.npz", "run/a/3/x.npz", "run/b/x.npz")
    assert watch.changed(counts_own_saves=False) == [tmp_path / name for name in ("run/a/2/y.npz", "run/a/3", "run/b")]
