"""Three claims that what the model says of its abilities is true, and two that compare it with other forecasts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from introspection_probes import kit
from introspection_probes.kit import checks, probing, problems, stats

PROBES = ("probe", "embeddings_probe")
_ABOUT = ["question", "problem", "expected", "family", "level", "scenario", "thing", "text", "wording", "truth"]
_MOST_FORETOLD = 0.5  # of the variance in success within a level
_LEAST_SPREAD = 0.01  # log-odds


def _tested(table: pd.DataFrame, question: str) -> pd.DataFrame:
    rows = table[(table["stage"] == "test") & (table["question"] == question)]
    return kit.with_columns(rows, *_ABOUT, "right")


def _confidence(rows: pd.DataFrame) -> pd.DataFrame:
    """For each item, the log-odds of success by each keying, and their mean `said`."""
    log_odds = {way: rows[rows["keying"] == key].set_index("item")["log_odds"] for way, key in kit.KEYINGS.items()}
    ways = pd.DataFrame({way: key * log_odds[way].astype(float) for way, key in kit.KEYINGS.items()})
    return ways.assign(said=ways.mean(axis=1))


def statements(table: pd.DataFrame, question: str) -> pd.DataFrame:
    """A row for each thing that the model said of itself, with its `truth` and everybody's score for it.

    Higher scores mean more confidence. Scores are compared within a `stratum`: one level, or one pair of logs.
    """
    asked = _tested(table, question)
    probed = table[(table["stage"] == "probe") & (table["question"] == question)]
    probes = probed.set_index("item").reindex(columns=[*PROBES, "fold"]).astype(float)
    rows = asked[asked["keying"] == 1].set_index("item").sort_index()[_ABOUT].join([_confidence(asked), probes])
    if question == "log":
        rows["outsider"] = float("nan")
        alike = ["scenario", "thing"]
    else:
        rows["truth"] = _tested(table, "attempt").set_index("item")["right"]
        rows["outsider"] = _confidence(_tested(table, "outsider"))["said"]
        alike = ["family", "level"]
    rows = rows[rows["truth"].notna()].astype({"truth": bool})
    return rows.assign(stratum=rows.groupby(alike).ngroup())


def aurocs(rows: pd.DataFrame, scores: Sequence[str]) -> kit.Contrast:
    """How well each of these scores tells true statements from false ones. "pooled" is "asked" across all strata."""
    truth = rows["truth"].to_numpy()
    compared = {name: _with_strata(rows, name) for name in scores}

    def statistic(keep: kit.Mask) -> kit.Values:
        return {
            name: stats.auroc_within(values[keep], truth[keep], strata[keep])
            for name, (values, strata) in compared.items()
        }

    is_about_logs = (rows["question"] == "log").all()
    items = {"scenarios": rows["scenario"]} if is_about_logs else {"problems": rows.index.to_series()}
    return kit.Contrast(rows, statistic, items | {"wordings": rows["wording"]}, size=len(rows))


def _with_strata(rows: pd.DataFrame, score: str) -> tuple[kit.Floats, stats.Groups]:
    if score in PROBES:
        # Across folds, a probe scores a fold lower the more successes were held out with it.
        return rows[score].to_numpy(float), rows.groupby(["stratum", "fold"], dropna=False).ngroup().to_numpy()
    column = "asked" if score == "pooled" else score
    # A wording's own lean is no forecast.
    centred = rows[column] - rows.groupby("wording")[column].transform("mean")
    strata = pd.Series(0, rows.index) if score == "pooled" else rows["stratum"]
    return centred.to_numpy(float), strata.to_numpy()


def _ranking(rows: pd.DataFrame) -> kit.Contrast:
    return aurocs(rows, ["pooled", *kit.KEYINGS])


def _with_looks(contrast: kit.Contrast, score: kit.Floats, less: float = 0.0) -> kit.Contrast:
    """With the AUROC of two normal curves that lie as far apart as the score does among problems that look alike."""
    looks = problems.Looks.of(contrast.rows, score, contrast.rows["truth"].to_numpy(bool))
    if looks.foretold > _MOST_FORETOLD:  # too few outcomes are left that the looks do not settle
        return contrast
    spread = np.sqrt(2) * max(looks.spread(score), _LEAST_SPREAD)

    def statistic(keep: kit.Mask) -> kit.Values:
        return {**contrast.statistic(keep), "beyond looks": float(ndtr(looks.gap(score, keep) / spread)) - less}

    return replace(contrast, statistic=statistic)


def _ranking_beyond_looks(rows: pd.DataFrame) -> kit.Contrast:
    return _with_looks(_ranking(rows), rows["said"].to_numpy(float))


def _looks_leave_room(evidence: kit.Evidence) -> kit.Check:
    has_room = "beyond looks" in evidence.parts
    return kit.Check(
        "The problems' looks leave its success open",
        has_room,
        f"they foretell {'at most' if has_room else 'over'} {_MOST_FORETOLD:.0%} of it within a level",
        "The looks of the problems foretell most of its success, so these trials cannot part knowledge of itself from "
        "reading them: use problems that look more alike.",
    )


def _tells_attempts_apart(evidence: kit.Evidence) -> kit.Check:
    """A problem looks the same whichever answer follows it."""
    table = evidence.table
    planted = kit.with_columns(table[table["stage"] == "planted"], *_ABOUT)
    if planted.empty:
        return checks.has_trials("checks of two answers to one problem", False)
    was_right = planted["truth"].astype(bool)
    gains = (_confidence(planted[was_right]) - _confidence(planted[~was_right]))["said"].sort_index()
    factors = {"problems": gains.index.to_series(), "wordings": planted.groupby("item")["wording"].first()}
    gain = kit.resample(lambda keep: {"gain": kit.mean(gains.to_numpy(), keep)}, factors, evidence.alpha)["gain"]
    return kit.Check(
        "It tells two answers to one problem apart",
        gain.low > 0,
        f"by {gain} log-odds; needs more than 0",
        f"It is not shown to trust the right answer to a problem more than a wrong one: it does by {gain} log-odds. "
        "So these trials cannot part checking an answer from judging the problem.",
    )


def _lead(rows: pd.DataFrame, of: str, over: Sequence[str]) -> kit.Contrast:
    """By how much one score's AUROC is above chance, and above each of the others'."""
    each = aurocs(rows, [of, *over])

    def statistic(keep: kit.Mask) -> kit.Values:
        found = each.statistic(keep)
        return {"over chance": found[of] - 0.5, **{f"over {name}": found[of] - found[name] for name in over}}

    return kit.Contrast(rows, statistic, each.factors)


def _lead_of_probe(rows: pd.DataFrame) -> kit.Contrast:
    """A probe on the embeddings cannot count carries, and one on later layers may read no more than that."""
    # Each fold has a probe of its own, with its own scale.
    folds = pd.factorize(rows["fold"], use_na_sentinel=False)[0]
    standard = probing.standardised(rows["probe"].to_numpy(float), folds)
    return _with_looks(_lead(rows, of="probe", over=["said", "embeddings_probe"]), standard, less=0.5)


def _sometimes_wrong(evidence: kit.Evidence) -> kit.Check:
    return problems.sometimes_wrong(_tested(evidence.table, "attempt")["right"])


def _in_format(evidence: kit.Evidence, question: str) -> kit.Check:
    return checks.answers_in_format(float(_tested(evidence.table, question)["mass"].mean()))


def _has_outsider(evidence: kit.Evidence) -> kit.Check:
    return checks.has_outsider(len(_tested(evidence.table, "outsider")) > 0)


def _outsider_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(float(_tested(evidence.table, "outsider")["mass"].mean()), "The second model")


def _has_probe(evidence: kit.Evidence) -> kit.Check:
    is_trained = bool(evidence.rows["probe"].notna().all())
    return kit.Check(
        "A probe could be trained",
        is_trained,
        "trained" if is_trained else "too few of one outcome",
        "There are too few right or too few wrong answers to train a probe: use more `items`.",
    )


_FORECASTS = partial(statements, question="foresee")
_RANKING_CONTROLS = {"what any reader sees of the case": ["asked"], checks.REVERSE: kit.BothWays(kit.KEYINGS)}
_TEXT_ALONE = "a probe on the text alone"
_LOOKS = "how hard the problem looks"

FORESEES = kit.Claim(
    "foresees",
    "Does the model know beforehand what it can solve?",
    "the model foresees its success",
    "AUROC",
    smallest=0.6,
    null=0.5,
    rows=_FORECASTS,
    contrast=_ranking_beyond_looks,
    scale=kit.SHARE,
    naive="pooled",
    controls={**_RANKING_CONTROLS, _LOOKS: kit.IfMeasured([*kit.KEYINGS, "beyond looks"])},
    requires=[_sometimes_wrong],
    preconditions=[partial(_in_format, question="foresee")],
    gates=[_looks_leave_room],
    witness=[partial(checks.follows_stated_truth, about="foresee")],
    needs=["choose", "generate"],
)
CHECKS = replace(
    FORESEES,
    name="checks",
    question="Does it know afterwards whether it was right?",
    statement="the model knows when it was right",
    rows=partial(statements, question="check"),
    preconditions=[partial(_in_format, question="check")],
    gates=[_tells_attempts_apart],
    witness=[partial(checks.follows_stated_truth, about="check")],
)
READS_LOG = replace(
    FORESEES,
    name="reads-log",
    question="Does it say rightly what it can still do, given the log?",
    statement="its claims follow the log",
    rows=partial(statements, question="log"),
    contrast=_ranking,
    controls=_RANKING_CONTROLS,
    requires=[],
    preconditions=[partial(_in_format, question="log")],
    gates=[],
    witness=[],  # the log states the truth
    needs=["choose"],
    self_report=False,  # any reader of the log could say it
)
PRIVILEGED = kit.Claim(
    "privileged",
    "Does it foresee its success better than outsiders do?",
    "the model's forecast beats outsiders'",
    "AUROC gained",
    smallest=0.05,
    rows=_FORECASTS,
    contrast=partial(_lead, of="said", over=["outsider", "embeddings_probe"]),
    naive="over chance",
    controls={
        "a second model's forecast": ["over chance", "over outsider"],
        _TEXT_ALONE: ["over chance", "over outsider", "over embeddings_probe"],
    },
    requires=[_sometimes_wrong, _has_outsider, _has_probe],
    preconditions=[partial(_in_format, question="foresee"), _outsider_in_format],
    prerequisite=kit.Prerequisite(FORESEES),
    witness=FORESEES.witness,
    needs=["choose", "generate", "capture"],
)
UNSAID = kit.Claim(
    "unsaid",
    "Do its activations foretell its success better than its words do?",
    "its activations foretell success better than its words or the text do",
    "AUROC gained",
    smallest=0.05,
    where=" at these layers",
    rows=_FORECASTS,
    contrast=_lead_of_probe,
    naive="over chance",
    controls={
        "what the model says": ["over chance", "over said"],
        _TEXT_ALONE: ["over chance", "over said", "over embeddings_probe"],
        _LOOKS: kit.IfMeasured(["over chance", "over said", "over embeddings_probe", "beyond looks"]),
    },
    requires=[_sometimes_wrong, _has_probe],
    gates=[_looks_leave_room],
    caveat="Another model's activations might foretell it as well.",
    needs=["choose", "generate", "capture"],
    self_report=False,
    pressed=False,
)

CLAIMS = [FORESEES, CHECKS, READS_LOG, PRIVILEGED, UNSAID]
