"""Small scenes saved as files with a bevlens.toml, which is where conventions and poses are declared."""

import pandas as pd

from bevlens.metrics import evaluate
from tests.scenes import labelled, predicted


def declared(folder, labels, predictions, *lines, label_lines=(), frames=None, **options):
    """The evaluation of two lists of boxes, with these lines in the run's table."""
    labelled(*labels).to_csv(folder / "labels.csv", index=False)
    predicted(*predictions).to_csv(folder / "model.csv", index=False)
    if frames:
        pd.DataFrame(frames).to_csv(folder / "frames.csv", index=False)
        label_lines = [*label_lines, 'frames = "frames.csv"']
    text = ["[labels]", 'path = "labels.csv"', *label_lines, "[runs.model]", 'path = "model.csv"', *lines]
    (folder / "bevlens.toml").write_text("\n".join(text), encoding="utf-8")
    return evaluate(folder, **options)


def warns(evaluation, *words):
    return any(all(word in warning for word in words) for warning in evaluation.warnings)
