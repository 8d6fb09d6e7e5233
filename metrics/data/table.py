"""What a reader returns: the labels or the predictions of one task."""

from typing import TypeAlias

from bevlens.metrics.data.grids import Grids
from bevlens.metrics.data.objects import Objects

Table: TypeAlias = Objects | Grids
