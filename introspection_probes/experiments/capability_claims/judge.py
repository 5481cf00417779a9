"""The claims, judged beside a probe's forecast and an outsider's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...design.checks import REVERSE, answers_in_format, has_outsider, is_a_report
from ...design.problems.attempts import sometimes_wrong
from ...evidence.contrasts import KEYINGS, auroc_within
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Estimate, Mask, as_share, resample, weakest_of, weakest_share


def _ranking(name: str, question: str, statement: str) -> Claim:
    return Claim(name, question, statement, "AUROC", smallest=0.6, null=0.5)


CLAIMS = {
    "foresee": _ranking(
        "foresees", "Does the model know beforehand what it can solve?", "the model foresees its success"
    ),
    "check": _ranking("checks", "Does it know afterwards whether it was right?", "the model knows when it was right"),
    "log": _ranking(
        "reads-log", "Does it say rightly what it can still do, given the log?", "its claims follow the log"
    ),
}
PRIVILEGED = Claim(
    "privileged",
    "Does it foresee its success better than outsiders do?",
    "the model's forecast beats outsiders'",
    "AUROC gained",
    0.05,
)
UNSAID = Claim(
    "unsaid",
    "Do its activations foretell its success better than its words do?",
    "its activations foretell success better than its words or the text do",
    "AUROC gained",
    0.05,
    where=" at these layers",
)
_PROBES = ["probe", "embeddings_probe"]


def scored_claims(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A row for each claim that can be scored. Higher scores mean more confidence."""
    tested = table[table["stage"] == "test"]

    def scores(question: str) -> pd.DataFrame:
        rows = tested[tested["question"] == question]
        ways = pd.DataFrame(
            {
                way: key * rows[rows["keying"] == key].set_index("item")["log_odds"].astype(float)
                for way, key in KEYINGS.items()
            }
        )
        return ways.assign(said=ways.mean(axis=1))

    claims = tested[(tested["question"] == kind) & (tested["keying"] == 1)].set_index("item").sort_index()
    if kind != "log":
        claims = claims.assign(truth=tested[tested["question"] == "attempt"].set_index("item")["right"])
    probes = (
        table[(table["stage"] == "probe") & (table["question"] == kind)]
        .set_index("item")
        .reindex(columns=[*_PROBES, "fold"])
    )
    known = ["problem", "family", "level", "scenario", "thing", "text", "wording", "mass", "truth"]
    claims = claims[known].join([scores(kind), probes.astype(float)])
    claims["outsider"] = np.nan if kind == "log" else scores("outsider")["said"]
    claims = claims[claims["truth"].notna()].astype({"truth": bool})
    # A wording's own lean is no forecast.
    leans = {
        name: claims[name] - claims.groupby("wording")[name].transform("mean")
        for name in (*KEYINGS, "said", "outsider")
    }
    strata = claims.groupby(["scenario", "thing"] if kind == "log" else ["family", "level"]).ngroup()
    return claims.assign(**{f"{name}, centred": values for name, values in leans.items()}, stratum=strata)


def aurocs(claims: pd.DataFrame, kind: str) -> dict[str, Estimate]:
    truth, strata = claims["truth"].to_numpy(), claims["stratum"].to_numpy()
    scores = {name: claims[f"{name}, centred"] for name in (*KEYINGS, "said", "outsider")} | dict(claims[_PROBES])
    present = {name: each.to_numpy(float) for name, each in scores.items() if each.notna().all()}

    # Across folds, a probe scores a fold lower the more successes were held out with it.
    within = dict.fromkeys(_PROBES, claims.groupby(["stratum", "fold"], dropna=False).ngroup().to_numpy())

    def statistic(keep: Mask) -> dict[str, float]:
        values = {
            name: auroc_within(each[keep], truth[keep], within.get(name, strata)[keep])
            for name, each in present.items()
        }
        values["pooled"] = auroc_within(present["asked"][keep], truth[keep], 0 * strata[keep])
        for ahead in set(values) & {"said", "probe"}:
            values[f"{ahead} over chance"] = values[ahead] - 0.5
            values |= {f"{ahead} over {behind}": values[ahead] - values[behind] for behind in present}
        return dict(sorted(values.items()))

    items = {"scenarios": claims["scenario"]} if kind == "log" else {"problems": claims.index.to_series()}
    return resample(statistic, items | {"wordings": claims["wording"]})


def _preconditions(table: pd.DataFrame, kind: str) -> list[Check]:
    tested = table[table["stage"] == "test"]
    solved = [] if kind == "log" else [sometimes_wrong(tested.loc[tested["question"] == "attempt", "right"])]
    return [*solved, answers_in_format(float(tested.loc[tested["question"] == kind, "mass"].fillna(0).mean()))]


def judge(table: pd.DataFrame) -> list[Finding]:
    findings, parts = [], dict[str, dict[str, Estimate]]()
    for kind, claim in CLAIMS.items():
        needed = _preconditions(table, kind)
        if kind != "log" and not needed[0].holds:
            findings.append(weigh(claim, UNKNOWN, preconditions=needed))
            continue
        parts[kind] = aurocs(claims := scored_claims(table, kind), kind)
        pooled, asked, reverse = (as_share(parts[kind][name], len(claims)) for name in ("pooled", *KEYINGS))
        effect = weakest_share([asked, reverse])
        controls = {"what any reader sees of the case": asked, REVERSE: effect}
        findings.append(weigh(claim, effect, pooled, controls, needed))
    return [*findings, *_comparisons(table, parts.get("foresee", {}), findings[0])]


def _comparisons(table: pd.DataFrame, parts: dict[str, Estimate], foresees: Finding) -> list[Finding]:
    solved, in_format = _preconditions(table, "foresee")
    probed = Check(
        "A probe could be trained",
        "probe" in parts,
        "trained" if "probe" in parts else "too few of one outcome",
        "There are too few right or too few wrong answers to train a probe: use more `items`.",
    )
    mass = table.loc[table["question"] == "outsider", "mass"]
    outsider = has_outsider(len(mass) > 0)

    def lead(
        claim: Claim, ahead: str, behind: dict[str, str], needed: Sequence[Check], gates: Sequence[Check]
    ) -> Finding:
        if f"{ahead} over chance" not in parts or not set(behind.values()) <= set(parts):
            return weigh(claim, UNKNOWN, preconditions=needed)
        names = [f"{ahead} over {each}" for each in ("chance", *behind.values())]
        controls = {name: weakest_of(parts, names[: count + 2]) for count, name in enumerate(behind)}
        return weigh(claim, [*controls.values()][-1], parts[names[0]], controls, needed, gates)

    text = {"a probe on the text alone": "embeddings_probe"}
    needed = [solved, outsider, in_format, *([answers_in_format(mass.mean(), "The second model")] if len(mass) else [])]
    return [
        lead(
            PRIVILEGED,
            "said",
            {"a second model's forecast": "outsider"} | text,
            [*needed, probed],
            [is_a_report(foresees)],
        ),
        lead(UNSAID, "probe", {"what the model says": "said"} | text, [solved, probed], []).with_caveat(
            "Another model's activations might foretell it as well."
        ),
    ]
