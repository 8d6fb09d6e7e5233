"""What a cause costs: the mAP regained by repairing the failures that have it, and no others."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.roles import Outcome


def regained_map(matches: Matches, outcome: Ints, labels: Ints, gained: Floats) -> float:
    """With these outcomes, which it changes, and counts of labels; and a match for each label at its `gained` score."""
    task, found = matches.task, np.flatnonzero(gained > -np.inf)
    found_score, found_class, earlier = gained[found], task.labels.cls[found], matches.label_partner[found]
    # A label may already have a match under the score threshold. It keeps the better score.
    outcome[earlier[earlier >= 0]] = Outcome.IGNORED
    found_score[earlier >= 0] = np.maximum(found_score[earlier >= 0], task.predictions.score[earlier[earlier >= 0]])

    def repaired_ap(cls: int) -> float:
        if not labels[cls]:
            return 1.0  # nothing is left to find; leaving the class out could lower the mean
        part, added = matches.of_class(cls), np.sort(found_score[found_class == cls])[::-1]
        outcomes, score = outcome[part], task.predictions.score[part]
        if len(added):
            places = np.searchsorted(-score, -added)
            outcomes, score = np.insert(outcomes, places, Outcome.TP.value), np.insert(score, places, added)
        return envelope_area(pr_curve(outcomes, score, int(labels[cls])))

    gains = [repaired_ap(cls) - matches.ap[cls] for cls in np.flatnonzero(matches.label_counts).tolist()]
    return defined_mean(gains)
