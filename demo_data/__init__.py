"""Small synthetic data sets, and the seeded generator that wrote them."""

from pathlib import Path

SETS = Path(__file__).parent / "sets"

DEMOS: dict[str, Path] = {
    "Synthetic driving demo": SETS / "driving",
}
