"""Everything a person sees. It computes no metric.

from bevlens.dashboard import show

dashboard = show("labels.csv", "predictions.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Dashboard", "show"]

if TYPE_CHECKING:
    from bevlens.dashboard.server.showing import Dashboard, show
else:

    def __getattr__(name: str) -> object:
        # On first use, so that `bevlens --help` need not wait for pandas and numba.
        if name in __all__:
            return getattr(import_module(f"{__name__}.server.showing"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
