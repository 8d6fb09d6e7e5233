"""Where the `bevlens` process starts. It imports next to nothing until Ctrl+C is taken care of."""

import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130


def run() -> None:
    was_interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # so a second one ends even a long kernel
        # Python would print it, and go on, where it cannot be raised: in a finaliser, or a callback of the compiler.
        sys.unraisablehook = lambda _: os._exit(INTERRUPTED)
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, interrupt)
        try:
            from bevlens.dashboard.cli import streams

            streams.protect()  # before any console is made
            from bevlens.dashboard.cli.main import main

            main()
        finally:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        if was_interrupted:  # whatever a half-imported library has made of it
            sys.exit(INTERRUPTED)
        if isinstance(error, SystemExit):
            raise
        print(f"Error: bevlens could not start ({type(error).__name__}: {error}).", file=sys.stderr)
        sys.exit(3)
