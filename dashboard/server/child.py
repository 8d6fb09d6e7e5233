"""The server behind `show`, in a process of its own, since a process can hold only one Streamlit server.

It takes its order from standard input, answers once on standard output, and ends when its input closes.
"""

import json
import os
import pickle
import sys

from bevlens.dashboard.server import start
from bevlens.metrics.runtime.errors import InputError, explained


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def fail(error: Exception) -> None:
        print(json.dumps({"error": explained(error), "is_input": isinstance(error, InputError)}), file=answers)
        answers.flush()

    def on_listening(port: int) -> None:
        try:
            start.load_first(launch)
        except Exception as error:
            fail(error)
        else:
            print("{}", file=answers, flush=True)
        os.read(0, 1)
        start.stop()

    try:
        launch, access, port = pickle.load(sys.stdin.buffer)
        start.serve(launch, access, port, on_listening, lambda refusal: print(refusal, file=sys.stderr))
    except Exception as error:
        fail(error)
