import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bevlens.dashboard.state import Channel, State


@pytest.fixture
def threads():
    """Threads that interrupt one another as often as Python allows."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(interval)


def test_no_live_move_is_lost_while_the_script_reads_and_clears(threads):
    state = State({})
    moved = threads.submit(lambda: [state.set(f"boxes.{number}", number) for number in range(20_000)])
    while not moved.done():
        state.clear("polylines.")
        state.under("boxes.")
    assert state.under("boxes.") == {str(number): number for number in range(20_000)}


def test_moves_take_turns(threads):
    state, channel = State({}), Channel()

    def step(_):
        with channel.moving():
            frame = state.get("frame", 0)
            time.sleep(0.0001)
            state.set("frame", frame + 1)

    list(threads.map(step, range(200)))
    assert state.get("frame", 0) == channel.moves == 200
