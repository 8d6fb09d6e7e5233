"""The confusion matrix, as a table: Plotly takes several times as long to draw one."""

from html import escape

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.html import markup
from bevlens.metrics.data.arrays import ratio

MOST_CLASSES = 30
_MOST_LEVEL, _MOST_NUMBERED = 4, 14  # classes that leave room for level names, and for counts in the cells


def confusion_table(matrix: pd.DataFrame) -> str:
    """Of the commonest classes, each cell shaded by its share of its row. `picked_cell` reads its `data-pick`."""
    counts = matrix.to_numpy()
    totals, shares = counts.sum(axis=0) + counts.sum(axis=1), np.nan_to_num(ratio(counts.T, counts.sum(axis=1)).T)
    shown = np.sort(np.argsort(-totals, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(totals))]).tolist()
    names = {each: escape(str(matrix.index[each])) for each in shown}
    titles = {each: escape(terms.shortened(str(matrix.index[each]), 16)) for each in shown}
    shades = np.interp(shares, [0, 0.05, 1], [4, 12, 52])  # steep at first, so that rare confusions show

    def cell(label: int, predicted: int) -> str:
        count, share = counts[label, predicted], shares[label, predicted]
        hover = f"{names[label]} predicted as {names[predicted]}: {count:,} ({share:.1%} of the row)"
        pick = f' data-pick="{label * len(matrix) + predicted}" tabindex="0"' if count else ""
        text = terms.compact(count) if count and len(shown) <= _MOST_NUMBERED else ""
        return f'<td style="--shade:{shades[label, predicted]:.0f}%" title="{hover}"{pick}>{text}</td>'

    rows = "".join(f"<tr><th>{titles[row]}</th>{''.join(cell(row, each) for each in shown)}</tr>" for row in shown)
    foot = "".join(f"<th><span>{titles[each]}</span></th>" for each in shown)
    names_run = "level" if len(shown) <= _MOST_LEVEL else "slanted" if len(shown) <= _MOST_NUMBERED else "vertical"
    table = (
        f'<table style="--classes:{len(shown)}"><tbody>{rows}</tbody><tfoot><tr><th></th>{foot}</tr></tfoot></table>'
    )
    left_out = np.count_nonzero(totals) - len(shown)
    note = markup.remark(f"Only the commonest classes are shown, with {left_out:,} left out.") if left_out else ""
    return f'<div class="confusion {names_run}"><i>Labelled</i>{table}<i>Predicted</i></div>{note}'


def picked_cell(matrix: pd.DataFrame, number: int) -> list[str]:
    """The labelled and the predicted class."""
    return [str(matrix.index[each]) for each in divmod(number, len(matrix))]
