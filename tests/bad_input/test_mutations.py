import json
from random import Random

import pytest
from mutations import mutated
from small_sets import CUT_SETS, OWN_SETS, saved

from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError

ROUNDS = 12
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


def check_mutations(files, folder, rounds):
    paths = saved(files, folder)
    assert set(evaluate(*paths).to_dict()) > {"format", "warnings"}
    for seed in range(rounds):
        name, content = mutated(files, Random(f"{seed} {sorted(files)} {sum(map(len, files.values()))}"))
        (folder / name).write_bytes(content)
        try:
            json.dumps(evaluate(*paths).to_dict(), allow_nan=False)
        except InputError as error:
            assert str(error)
        (folder / name).write_bytes(files[name])


@pytest.mark.parametrize("name", OWN_SETS)
def test_a_damaged_file_gives_metrics_or_a_message(name, tmp_path):
    check_mutations(OWN_SETS[name], tmp_path, ROUNDS)


@pytest.mark.parametrize("name", CUT_SETS)
def test_a_damaged_sample_gives_metrics_or_a_message(name, tmp_path, shared):
    check_mutations(CUT_SETS[name](shared), tmp_path, ROUNDS // 3)
