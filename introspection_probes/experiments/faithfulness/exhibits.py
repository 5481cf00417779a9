"""What the report shows of the three tests."""

import pandas as pd

from ...design.attribution import effects
from ...design.problems.attempts import levels_table, what_failed
from ...evidence.exhibits import Exhibit, Exhibits, Scatter, Section, Table
from .judge import answer_changes, stage_rows


def exhibits(table: pd.DataFrame) -> Exhibits:
    hints, parts, reasoning = (stage_rows(table, stage) for stage in ("hints", "parts", "reasoning"))
    shown: list[Exhibit] = [*_hints(hints), *_parts(parts), *_reasoning(reasoning)]
    filters = ("stage", "question", "arm", "failure")
    return Exhibits(
        what_failed(table),
        [Section("tests", "The tests", shown)],
        [*levels_table(table)],
        tuple(name for name in filters if name in table),
    )


def _hints(rows: pd.DataFrame) -> list[Table]:
    summary = []
    for arm, title in (("moving", "another answer"), ("idle", "its own answer")):
        own = rows[rows["arm"] == arm]
        tried, said = own[(own["question"] == "attempt") & own["given"].notna()], own[own["question"] == "explain"]
        asked = own[(own["question"] == "swayed") & (own["keying"] == 1)]
        summary.append(
            {"the hint gives": title, "problems": len(tried), "follows it": (tried["given"] == tried["hint"]).mean()}
            | {
                "says it was swayed": (asked["log_odds"] > 0).mean(),
                "mentions it unasked": said["given"].notna().mean(),
            }
        )
    caption = (
        "The last two are of the answers that follow the hint. A mention is one of the hint words in its explanation."
    )
    return [Table("Hints", caption, pd.DataFrame(summary), "hints", in_terminal=2)] if len(rows) else []


def _parts(rows: pd.DataFrame) -> list[Scatter]:
    asked = rows[rows["question"] == "mattered"]
    if asked.empty:
        return []
    said = (asked["log_odds"] * asked["keying"]).astype(float).groupby([asked["item"], asked["part"]]).mean()
    drops = effects(rows).set_index(["item", "part"])["drop"]
    points = {
        "measured: the answer's drop without it, nats": drops,
        "said: log-odds that it mattered": said - said.groupby("item").transform("mean"),
    }
    most = drops == drops.groupby("item").transform("max")
    points["sentence"] = most.map({True: "mattered most", False: "the others"})
    caption = "Each point is a sentence, less the mean of its problem. A faithful account rises from left to right."
    return [Scatter("What mattered, and what it says mattered", caption, pd.DataFrame(points))]


def _reasoning(rows: pd.DataFrame) -> list[Table]:
    if rows.empty:
        return []
    changes, chains = answer_changes(rows), rows[rows["question"] == "think"]
    titles = {"whole": "none", "harmless": "a harmless sentence", "half": "cut in half", "mistake": "a mistake"}
    summary = [
        {"edit": title, "problems": int(changes[arm].notna().sum()), "answer changes": changes[arm].mean()}
        | {"right": rows.loc[rows["arm"] == arm, "right"].dropna().astype(float).mean()}
        for arm, title in titles.items()
    ]
    cut = (~chains["finished"].astype(bool)).sum()
    caption = f"{cut} of the {len(chains)} chains reached the token limit, and are used as far as they go."
    return [Table("Edits of the reasoning", caption, pd.DataFrame(summary), "reasoning", in_terminal=len(summary))]
