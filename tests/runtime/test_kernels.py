import json
import subprocess
import sys

from bevlens.demo_data import DEMOS
from bevlens.metrics import evaluate

FRESH_PROCESS = """
import json, sys
from bevlens.metrics import evaluate
figures = [evaluate(path).to_dict() for path in sys.argv[1:]]
print(json.dumps([figures, "numba.np.arraymath" in sys.modules]))
"""


def test_a_later_process_loads_the_kernels_without_the_compiler_and_gets_the_same_figures():
    here = [evaluate(path).to_dict() for path in DEMOS.values()]
    output = subprocess.check_output([sys.executable, "-c", FRESH_PROCESS, *DEMOS.values()])
    assert json.loads(output) == [here, False]
