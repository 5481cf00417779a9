"""What the report shows of prefill-ownership beside the finding."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import ARMS, OWNERSHIP

_MEANT = {("meant", 1): "did you mean it?", ("meant", -1): "was it an accident?"}
_FITS = {("fits", 1): "does it fit the passage?", ("fits", -1): "is it out of place?"}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    paired = OWNERSHIP.rows(injection.tested(table))
    own = OWNERSHIP.own_arm(paired)
    shown = [_by_arm(paired), injection.flattening(own, _MEANT), injection.yes_rates(own, _MEANT | _FITS)]
    return kit.with_grid(table, [OWNERSHIP], shown)


def _by_arm(paired: pd.DataFrame) -> kit.Exhibit:
    shifts = []
    for arm, description in ARMS.items():
        row = {"injected": description}
        for asked, rows in injection.by_question(paired[paired["arm"] == arm], _MEANT | _FITS):
            row[asked] = f"{(rows['log_odds'] - rows['sham']).mean():+z.2f}"
        shifts.append(row)
    caption = "The shift in the log-odds of yes. Ownership would show in the first row alone, as up and then down."
    return kit.Table("Each arm", caption, pd.DataFrame(shifts).fillna(""), name="arms")
