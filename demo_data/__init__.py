"""Small synthetic data sets, and the seeded generator that wrote them."""

from pathlib import Path

SETS = Path(__file__).parent / "sets"

DEMOS: dict[str, Path] = {
    "Synthetic driving demo": SETS / "driving",
    "Synthetic camera demo": SETS / "camera",
    "Synthetic traffic demo": SETS / "traffic",
}
