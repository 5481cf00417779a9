"""Tables of grades. A grade that failed is missing, and is never counted as a no."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from ..exhibits import Section, Table

CRITERIA = ("affirms", "names", "affirms_first", "coherent")
_HEADINGS = {"names": "names the concept", "affirms_first": "affirms before naming", "success": "all four"}


def as_grades(answers: Iterable[Sequence[bool | None]], failures: Sequence[str | None] | None = None) -> pd.DataFrame:
    """A row for each reply. `success` is all four criteria, and is missing if any of them is."""
    grades = pd.DataFrame(list(answers), columns=list(CRITERIA), dtype="boolean")
    success = grades.fillna(False).all(axis=1).astype("boolean").mask(grades.isna().any(axis=1))
    return grades.assign(success=success, failure=pd.Series(failures or [None] * len(grades), dtype="string"))


def graded_replies(replies: pd.DataFrame, by_grader: Mapping[str, pd.DataFrame]) -> Section:
    """`replies` says what was `injected` in each, and every grader has a row of grades for each."""
    rows = replies.reset_index(drop=True)
    table = pd.concat([rows.join(grades).assign(grader=name) for name, grades in by_grader.items()], ignore_index=True)
    rates = [
        {"grader": grader, "injected": injected, "replies": len(group)}
        | {_HEADINGS.get(name, name): _rate(group[name]) for name in (*CRITERIA, "success")}
        | {"failed": int(group["success"].isna().sum()), "cut off": int((~group["finished"].astype(bool)).sum())}
        for (grader, injected), group in table.groupby(["grader", "injected"], sort=False)
    ]
    caption = (
        "The paper's four criteria for replies to open questions, as shares of the grades that did not fail. A reply "
        "with nothing injected is graded for its pair's concept, so its rates are false alarms. No verdict rests on "
        "these: yes-bias and leakage can meet all four."
    )
    shown = table[["grader", "injected", "concept", "reply", *CRITERIA, "success", "failure", "question", "id"]]
    return Section(
        "replies",
        "Sampled replies",
        [
            Table("Rates", caption, pd.DataFrame(rates), name="rates"),
            Table("Grades", "", shown, name="grades", folded=True),
        ],
    )


def _rate(grades: pd.Series) -> str:
    return f"{grades.mean():.0%}" if grades.count() else "n/a"
