"""Scoring without the objects that reviewers have marked as label errors."""

from dataclasses import replace

import numpy as np

from bevlens.metrics.analysis.failures.ranking import failures_of
from bevlens.metrics.analysis.failures.review import Place
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.own_rules import OwnRules


def rules_setting_aside(result: ObjectResult, label_errors: frozenset[Place], others: frozenset[Place]) -> OwnRules:
    """The task's own rules, which then ignore each label error with the rest of its entry in the list of failures.

    Where an entry also holds one of the `others`, which have another verdict, only its marked objects are ignored.
    """
    failures = failures_of(result)
    objects, entry = failures.objects, failures.entry
    marked, contested = (np.array([objects.row(*place) for place in each], int) for each in (label_errors, others))
    is_aside = failures.flags(marked) | failures.flags(np.setdiff1d(entry[marked], entry[contested]))[entry]
    predictions, labels = np.split(is_aside, [objects.first_label])
    return replace(result.task.own_rules, set_aside={"prediction": predictions, "label": labels})
