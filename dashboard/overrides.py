"""What a command line sets on top of bevlens.toml."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bevlens.metrics.data.subset import Subset


@dataclass(frozen=True)
class Overrides:
    protocol: tuple[str, ...] = ()
    thresholds: Mapping[str, float | str | list[float]] = field(default_factory=dict)
    subset: Mapping[str, tuple[str, ...] | tuple[float, float]] = field(default_factory=dict)  # by field of `Subset`

    def narrowed(self, saved: "Subset") -> "Subset":
        """The subset of bevlens.toml with these on top."""
        return replace(saved, **self.subset)  # type: ignore[arg-type]
