import numba

from bevlens.metrics.runtime.parallel import kernel


def doubled(number):
    return 2 * number


def test_a_kernel_is_cached_on_disk():
    assert kernel(doubled).stats.cache_path


def test_a_kernel_runs_when_no_cache_folder_can_be_written(monkeypatch):
    def refuse(*arguments, **named):
        raise PermissionError

    monkeypatch.setattr("os.makedirs", refuse)
    compiled = kernel(doubled)
    assert numba.extending.is_jitted(compiled)
    assert (compiled(21), compiled.stats.cache_path) == (42, None)
