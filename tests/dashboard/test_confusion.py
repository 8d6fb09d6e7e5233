import re

import numpy as np
import pandas as pd

from bevlens.dashboard.html.confusion import MOST_CLASSES, confusion_table, picked_cell


def test_each_cell_names_and_picks_its_own_classes_where_some_are_left_out():
    names = ["absent", "<car>", "bus", "background"]
    matrix = pd.DataFrame([[0, 0, 0, 0], [0, 6, 1, 1], [0, 0, 2, 0], [0, 3, 0, 0]], names, names)
    html = confusion_table(matrix)
    cells = re.findall(r'title="([^"]*)" data-pick="(\d+)"', html)
    assert {title: picked_cell(matrix, int(number)) for title, number in cells} == {
        "&lt;car&gt; predicted as &lt;car&gt;: 6 (75.0% of the row)": ["<car>", "<car>"],
        "&lt;car&gt; predicted as bus: 1 (12.5% of the row)": ["<car>", "bus"],
        "&lt;car&gt; predicted as background: 1 (12.5% of the row)": ["<car>", "background"],
        "bus predicted as bus: 2 (100.0% of the row)": ["bus", "bus"],
        "background predicted as &lt;car&gt;: 3 (100.0% of the row)": ["background", "<car>"],
    }
    assert "absent" not in html and "<car>" not in html and "left out" not in html


def test_of_many_classes_the_commonest_are_shown():
    names = [f"c{number}" for number in range(100)]
    html = confusion_table(pd.DataFrame(np.diag(np.arange(100)), names, names))
    assert re.findall(r"<tr><th>(c\d+)", html) == names[-MOST_CLASSES:]
    assert "with 69 left out" in html  # c0 does not occur
