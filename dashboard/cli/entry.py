"""Where the `bevlens` process starts. It imports next to nothing until Ctrl+C is taken care of."""

import os
import signal
import sys
from collections.abc import Callable
from types import FrameType

_STOPS = (signal.SIGINT, signal.SIGTERM)


def run() -> None:
    stopped_by = 0

    def stop(number: int, frame: FrameType | None) -> None:
        """Unwind, so that drafts and temporary files are deleted."""
        nonlocal stopped_by
        stopped_by = number
        _handle_stops(signal.SIG_DFL)  # so a second one ends even a long kernel
        # Python would print it, and go on, where it cannot be raised: in a finaliser, or a callback of the compiler.
        sys.unraisablehook = lambda _: os._exit(128 + number)
        raise KeyboardInterrupt

    try:
        try:
            _handle_stops(stop)
            from bevlens.dashboard.cli import streams

            streams.protect()  # before any console is made
            from bevlens.dashboard.cli.main import main

            main()
        finally:
            _handle_stops(signal.SIG_DFL)
    except BaseException as error:
        if stopped_by:  # whatever a half-imported library has made of it
            sys.exit(128 + stopped_by)
        if isinstance(error, SystemExit):
            raise
        print(f"Error: bevlens could not start ({type(error).__name__}: {error}).", file=sys.stderr)
        sys.exit(3)


def _handle_stops(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    for number in _STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)
