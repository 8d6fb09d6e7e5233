import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
EXPECTED = {
    "objects": "20,001 objects in one frame; the limit is 20,000",
    "classes": "5,001 classes; the limit is 5,000",
    "pairs": "201,640,000 pairs",
    "points": "20,000 points at most",
    "long line": "6,000 m at most",
    "grid": "8,589,934,592 cells",
    "picture": "169,000,000 cells",
    "long chunk": "scored",
    "frames": "the limit is 2,000,000",
    "nested JSON": "nested too deeply",
    "nested JSON Lines": "is nested too deeply",
    "nested points": "it must be a line or polygon",
    "nested TOML": "nested too deeply",
    "nested XML": "scored",
    "nested pickle": "holds no infos or results",
    "nested WKT": "it must be a line or polygon",
    "nested WKB": "it must be a line or polygon",
    "nested beside points": "it must be a line or polygon",
    "repeated Parquet text": "bytes when unpacked; the limit is 8,589,934,592",
    "repeated Parquet lists": "bytes when unpacked; the limit is 8,589,934,592",
    "repeated Feather text": "bytes when unpacked; the limit is 8,589,934,592",
    "Feather batch": "needs more memory",
    "array": "bytes in one grid when unpacked",
    "pickle memo": "needs more memory",
    "classes x frames": "scored",
}


@pytest.fixture(scope="module")
def outcomes():
    paths = os.pathsep.join([str(HERE.parent), *sys.path])
    command, environment = [sys.executable, HERE / "large_inputs.py"], os.environ | {"PYTHONPATH": paths}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=300, check=True).stdout)


@pytest.mark.parametrize("case", EXPECTED)
def test_a_demanding_file_is_refused_or_scored_in_little_memory(outcomes, case):
    assert EXPECTED[case] in outcomes[case]
