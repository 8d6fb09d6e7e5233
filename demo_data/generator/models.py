"""The two synthetic models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    """A model is how strongly it makes every kind of mistake, with 1 as the baseline in dry weather."""

    name: str
    dry_error: float
    rain_error: float

    def error(self, weather: str) -> float:
        return self.rain_error if weather == "rain" else self.dry_error


MODELS = (Model("baseline", dry_error=1.0, rain_error=1.15), Model("candidate", dry_error=0.4, rain_error=1.46))
