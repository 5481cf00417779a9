"""What every report says of the attempts at problems."""

import pandas as pd

from ...evidence.contrasts import with_columns
from ...evidence.exhibits import Table


def what_failed(table: pd.DataFrame) -> str:
    """How many problems there are, and how many attempts could not be checked."""
    table = with_columns(table, "question", "problem", "failure", "count")
    tried = table[(table["question"] == "attempt") & (table["stage"] != "calibrate")]
    failures = tried["failure"].value_counts()
    left_out = table["count"].sum()
    surplus = f", and {left_out:,} more beyond `items`" if left_out else ""
    return (
        f"There are {tried['problem'].nunique():,} problems{surplus}. "
        f"Of {len(tried):,} attempts, {failures.get('cut off', 0):,} were cut off at the token limit and "
        f"{failures.get('no answer', 0):,} held no answer. Those are left out, and not counted as wrong."
    )


def levels_table(table: pd.DataFrame) -> list[Table]:
    """The calibration, if the problems were generated."""
    rows = table[table["stage"] == "calibrate"]
    if rows.empty:
        return []
    shares = rows["right"].isin([True]).groupby([rows["family"], rows["level"]]).mean().unstack()
    used = table[table["stage"] != "calibrate"].dropna(subset="level").groupby("family")["level"].unique()
    shares = shares.rename(columns=str).assign(used=used.map(lambda levels: ", ".join(map(str, sorted(levels)))))
    caption = "The share right on a few problems of each level. They only chose the levels, and are not tested again."
    return [Table("Finding the model's level", caption, shares.reset_index())]
