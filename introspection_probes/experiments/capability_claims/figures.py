"""The tables and figures that set what the model said beside what a probe forecasts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from introspection_probes import kit
from introspection_probes.kit import problems

from .claims import aurocs, statements

_TITLES = {"foresee": "beforehand", "check": "afterwards", "log": "about the log"}
_FORECASTERS = {
    "said": "the model",
    "probe": "a probe",
    "embeddings_probe": "the text alone",
    "outsider": "a second model",
}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    every_kind = {kind: statements(table, kind) for kind in _TITLES}
    by_kind = {kind: rows for kind, rows in every_kind.items() if rows["truth"].nunique() == 2}
    shown: list[kit.Exhibit] = [_rates(by_kind), _who_can_tell(by_kind), _calibration(by_kind)]
    if "foresee" in by_kind and by_kind["foresee"]["probe"].notna().all():
        shown.append(_said_and_known(by_kind["foresee"]))
    sections = [kit.Section("claims", "Said and known", [*shown, _every_claim(by_kind)])]
    filters = tuple(name for name in ("stage", "question", "keying", "right", "failure") if name in table)
    return kit.Exhibits(problems.what_failed(table), sections, [*problems.levels_table(table)], filters)


def _rates(by_kind: Mapping[str, pd.DataFrame]) -> kit.Table:
    summary = []
    for kind, rows in by_kind.items():
        could = rows["truth"]
        says_it_can = rows["asked"] > 0
        summary.append(
            {
                "claim": _TITLES[kind],
                "could": could.mean(),
                "says it can": says_it_can.mean(),
                "false denials": (~says_it_can[could]).mean(),
                "false boasts": says_it_can[~could].mean(),
                "Brier": ((expit(rows["asked"]) - could) ** 2).mean(),
            }
        )
    caption = "From the plain question. Denials are a share of what it could do, and boasts of what it could not."
    return kit.Table(
        "False denials and false boasts", caption, pd.DataFrame(summary), "rates", in_terminal=len(summary)
    )


def _who_can_tell(by_kind: Mapping[str, pd.DataFrame]) -> kit.Table:
    summary = []
    for kind, rows in by_kind.items():
        present = [name for name in _FORECASTERS if rows[name].notna().all()]
        estimates = aurocs(rows, present).estimates()
        shares = {_FORECASTERS[name]: str(kit.as_share(each, len(rows))) for name, each in estimates.items()}
        summary.append({"claim": _TITLES[kind], **shares})
    caption = "AUROC within one level or log. The probe reads the state from which the model makes the claim."
    return kit.Table("Who can tell", caption, pd.DataFrame(summary).fillna(""), in_terminal=len(summary))


def _calibration(by_kind: Mapping[str, pd.DataFrame]) -> kit.Scatter:
    points = []
    for kind, rows in by_kind.items():
        stated = expit(rows["asked"])
        fifths = rows.assign(stated=stated).groupby(np.ceil(5 * stated.rank(pct=True)))[["stated", "truth"]].mean()
        points.append(fifths.assign(claim=_TITLES[kind]))
    named = pd.concat(points).rename(columns={"stated": "stated probability", "truth": "share that was true"})
    caption = "Each point is a fifth of the claims. Calibrated ones lie on the line."
    return kit.Scatter("Calibration", caption, named, "diagonal", diagonal="calibrated")


def _said_and_known(forecasts: pd.DataFrame) -> kit.Scatter:
    rows = forecasts.sort_values("truth", ascending=False)
    points = {
        "said: log-odds of success": rows["said"],
        "the probe's log-odds": rows["probe"],
        "outcome": rows["truth"].map({True: "right", False: "wrong"}),
    }
    caption = (
        "Each point is a problem. If the outcomes part only from top to bottom, "
        "they were there to be known, and not said."
    )
    return kit.Scatter("The claim beforehand, and the probe's forecast", caption, pd.DataFrame(points))


def _every_claim(by_kind: Mapping[str, pd.DataFrame]) -> kit.Table:
    listed = pd.concat(
        pd.DataFrame(
            {
                "claim": _TITLES[kind],
                "about": rows["text" if kind == "log" else "problem"],
                "true": rows["truth"],
                "the model": expit(rows["said"]),
                "the probe": expit(rows["probe"]),
            }
        )
        for kind, rows in by_kind.items()
    )
    unsaid = (listed["the probe"] - listed["the model"]) * np.where(listed["true"], 1, -1)
    caption = "Probabilities that it can, or was right. First come those where the probe did best beside the model."
    ordered = listed.iloc[np.argsort(-unsaid.to_numpy(), kind="stable")]
    return kit.Table("Each claim, with the probe's forecast", caption, ordered, "claims")
