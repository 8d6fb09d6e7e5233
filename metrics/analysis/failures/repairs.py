"""What a cause costs: the mAP regained by repairing the failures that have it, and no others."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.roles import Outcome


class Repair(NamedTuple):
    removed: Ints  # predictions that no longer count
    found: Ints  # labels that gain a match, each once
    found_score: Floats
    forgiven: Ints  # labels that no longer count


def regained_map(matches: Matches, repair: Repair) -> float:
    task = matches.task
    outcome = matches.outcome.copy()
    outcome[repair.removed] = Outcome.IGNORED
    # A label may already have a match under the score threshold. It keeps the better score.
    earlier = matches.label_partner[repair.found]
    outcome[earlier[earlier >= 0]] = Outcome.IGNORED
    found_score = repair.found_score.copy()
    found_score[earlier >= 0] = np.maximum(found_score[earlier >= 0], task.predictions.score[earlier[earlier >= 0]])
    found_class = task.labels.cls[repair.found]
    labels = matches.label_counts - np.bincount(task.labels.cls[repair.forgiven], minlength=len(task.classes))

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
