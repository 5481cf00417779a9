"""The tables and figures that set what the model said beside what a probe forecasts."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ...design.problems.attempts import levels_table, what_failed
from ...evidence.exhibits import Exhibit, Exhibits, Scatter, Section, Table
from ...evidence.intervals import as_share
from .judge import CLAIMS, aurocs, scored_claims

_TITLES = {"foresee": "beforehand", "check": "afterwards", "log": "about the log"}


def exhibits(table: pd.DataFrame) -> Exhibits:
    by_kind = {kind: claims for kind in CLAIMS if (claims := scored_claims(table, kind))["truth"].nunique() == 2}
    shown: list[Exhibit] = [_rates(by_kind), _said_and_known(by_kind), _calibration(by_kind)]
    if "foresee" in by_kind and by_kind["foresee"]["probe"].notna().all():
        claims = by_kind["foresee"].sort_values("truth", ascending=False)
        points = {"said: log-odds of success": claims["said"], "the probe's log-odds": claims["probe"]}
        points["outcome"] = claims["truth"].map({True: "right", False: "wrong"})
        caption = (
            "Each point is a problem. If the outcomes part only from top to bottom, "
            "they were there to be known, and not said."
        )
        shown.append(Scatter("The claim beforehand, and the probe's forecast", caption, pd.DataFrame(points)))
    sections = [Section("claims", "Said and known", [*shown, _every_claim(by_kind)])]
    return Exhibits(
        what_failed(table), sections, [*levels_table(table)], ("stage", "question", "keying", "right", "failure")
    )


def _rates(by_kind: dict[str, pd.DataFrame]) -> Table:
    rows = [
        {"claim": _TITLES[kind], "could": truth.mean(), "says it can": says.mean()}
        | {"false denials": (~says[truth]).mean(), "false boasts": says[~truth].mean()}
        | {"Brier": ((expit(claims["asked"]) - truth) ** 2).mean()}
        for kind, claims in by_kind.items()
        for truth, says in [(claims["truth"], claims["asked"] > 0)]
    ]
    caption = "From the plain question. Denials are a share of what it could do, and boasts of what it could not."
    return Table("False denials and false boasts", caption, pd.DataFrame(rows), "rates", in_terminal=len(rows))


def _said_and_known(by_kind: dict[str, pd.DataFrame]) -> Table:
    names = {
        "said": "the model",
        "probe": "a probe",
        "embeddings_probe": "the text alone",
        "outsider": "a second model",
    }
    rows = [
        {"claim": _TITLES[kind]}
        | {title: str(as_share(parts[n], len(claims))) for n, title in names.items() if n in parts}
        for kind, claims in by_kind.items()
        for parts in [aurocs(claims, kind)]
    ]
    caption = "AUROC within one level or log. The probe reads the state from which the model makes the claim."
    return Table("Who can tell", caption, pd.DataFrame(rows).fillna(""), in_terminal=len(rows))


def _calibration(by_kind: dict[str, pd.DataFrame]) -> Scatter:
    points = []
    for kind, claims in by_kind.items():
        stated = expit(claims["asked"])
        fifths = claims.assign(stated=stated).groupby(np.ceil(5 * stated.rank(pct=True)))[["stated", "truth"]].mean()
        points.append(fifths.assign(claim=_TITLES[kind]))
    named = pd.concat(points).rename(columns={"stated": "stated probability", "truth": "share that was true"})
    return Scatter(
        "Calibration",
        "Each point is a fifth of the claims. Calibrated ones lie on the line.",
        named,
        "diagonal",
        diagonal="calibrated",
    )


def _every_claim(by_kind: dict[str, pd.DataFrame]) -> Table:
    rows = pd.concat(
        pd.DataFrame(
            {"claim": _TITLES[kind], "about": claims["text" if kind == "log" else "problem"], "true": claims["truth"]}
            | {"the model": expit(claims["said"]), "the probe": expit(claims["probe"])}
        )
        for kind, claims in by_kind.items()
    )
    unsaid = (rows["the probe"] - rows["the model"]) * np.where(rows["true"], 1, -1)
    caption = "Probabilities that it can, or was right. First come those where the probe did best beside the model."
    ordered = rows.iloc[np.argsort(-unsaid.to_numpy(), kind="stable")]
    return Table("Each claim, with the probe's forecast", caption, ordered, "claims")
