"""What a command line asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bevlens.demo_data import DEMOS
from bevlens.metrics.runtime.files import expanded

if TYPE_CHECKING:
    from bevlens.metrics import Evaluation, Study, Subset
    from bevlens.metrics.project.file import Project


def located(name: str | Path) -> str:
    """A path or URL as a user typed it, in a form that does not depend on the working folder."""
    from bevlens.metrics.readers.files.remote import Url

    return str(Url.of(name) or expanded(name).absolute())


@dataclass(frozen=True)
class Overrides:
    """Settings that take the place of those in bevlens.toml."""

    protocol: tuple[str, ...] = ()
    thresholds: Mapping[str, Any] = field(default_factory=dict)  # keyword arguments of `evaluate`
    subset: Mapping[str, tuple[str, ...] | tuple[float, float]] = field(default_factory=dict)  # by field of `Subset`

    def subset_of(self, study: "Study") -> "Subset":
        """That of bevlens.toml, with these on top."""
        from bevlens.metrics.settings import saved_subset

        return replace(saved_subset(study), **self.subset)  # type: ignore[arg-type]

    def evaluate(self, study: "Study", run: str | None = None, on_request: Sequence[str] = ()) -> "Evaluation":
        """Settings that do not fit the files are refused here."""
        from bevlens.metrics import evaluate

        return evaluate(study, run=run, subset=self.subset_of(study), on_request=on_request, **self.thresholds)


@dataclass(frozen=True)
class Launch:
    """The files and settings that the dashboard was started with."""

    paths: tuple[str, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)
    project: "Project | None" = None  # from `show`, in place of paths

    @property
    def first_paths(self) -> tuple[str, ...]:
        """Empty for `project`."""
        return self.paths or (() if self.project else (str(next(iter(DEMOS.values()))),))
