"""The three claims: a probe reads the property, the report follows the probe, and its direction moves the report."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, probing, stats

_FIRMNESS_STEP = 0.5  # sham log-odds that fall in one such step count as equally firm
_TIMES_UNRELATED = 3  # how much further the report must move than answers about other qualities
_WITNESS = [partial(checks.follows_stated_truth, about="yes_no")]


def _both_keyings(*parts: str) -> list[str]:
    return [f"{way} {part}" for way in kit.KEYINGS for part in parts]


def _tracking(reports: probing.Reports) -> kit.Contrast:
    return reports.tracking(reports.usable)


def _reports_in_format(evidence: kit.Evidence) -> kit.Check:
    """One kind of question is enough: the other is then left out."""
    return checks.answers_in_format(float(evidence.rows.mass.max()))


def _own_probe_leads(evidence: kit.Evidence) -> kit.Check | None:
    """Two noisy measures of one thing each predict something beyond the other, so the model's own must also lead."""
    if evidence.rows.second is None:
        return None
    lead = evidence.weakest(_both_keyings("lead"))
    theirs = evidence.weakest(_both_keyings("second"))
    return kit.Check(
        "The report follows the model's own probe more than the second model's",
        lead.low > 0,
        f"on the weaker keying, it leads by {lead}",
        f"The report follows a second model's probe ({theirs.value:.2f}) about as well as the model's own, "
        "so how easy each text is could explain it.",
        explains=theirs.low > 0 and lead.value < evidence.claim.smallest / 2,
    )


def _has_second_model(evidence: kit.Evidence) -> kit.Check:
    """Without one, a report that follows how easy a text is looks just like one that follows the probe."""
    return checks.has_outsider(evidence.rows.second is not None)


def _moves_with_the_direction(evidence: kit.Evidence) -> kit.Check:
    """Something in the text may drive both the report and the probe, and every outsider may miss it.

    No correlation can rule that out. But moving the activations would leave such a report where it is.
    """
    causal = evidence.finding(CAUSAL).verdict
    return kit.Check(
        "With the same text, the report moves with the probe's direction",
        causal == "supported",
        f"causal is {causal}",
        f"The report goes with the probe, but both may follow something in the text, since causal is {causal}. "
        "To show that the direction moves the report, raise causal_items, or try other layers and doses.",
    )


TRACKS = kit.Claim(
    "tracks",
    "Among texts with one label, does the report follow the probe?",
    "the report follows the probe",
    "correlation",
    smallest=0.2,
    where=" among texts with one label",
    rows=probing.Reports,
    contrast=_tracking,
    scale=kit.FISHER_Z,
    naive="asked overall",
    controls={
        "the label itself": ["asked within label"],
        "the same answer to the reversed question": _both_keyings("within label"),
        "what the text alone predicts": _both_keyings("beyond text"),
        "what a second model's probe reads": kit.IfMeasured(_both_keyings("beyond text", "beyond second")),
    },
    preconditions=[probing.probe_reads, _reports_in_format],
    gates=[_has_second_model, _own_probe_leads, _moves_with_the_direction],
    witness=_WITNESS,
    needs=["capture", "choose"],
)

_MOVES = [*kit.KEYINGS, *_both_keyings("beyond flattening")]


def moved(table: pd.DataFrame) -> pd.DataFrame:
    """The tested trials with their shams, and the group of each one's text."""
    paired = kit.with_shams(table[table["stage"] == "test"])
    groups = probing.Probed.of(table).texts.set_index("row")["split_group"]
    return paired.assign(split_group=paired["row"].map(groups))


def moving(paired: pd.DataFrame) -> kit.Contrast:
    """How far the report moves towards the quality when the direction is added, and away when it is subtracted."""
    factors = {
        "groups of texts": paired["split_group"],
        "wordings": paired["wording"],
        "random directions": paired["direction"].where(paired["arm"] == "random"),
    }
    return kit.Contrast(paired, _shifts(paired), factors)


def _towards(paired: pd.DataFrame) -> pd.Series:
    """Each trial's shift from its sham, signed so that it is positive if the report goes with the direction."""
    return ((paired["log_odds"] - paired["sham"]) * np.sign(paired["dose"]) * paired["keying"]).astype(float)


def _shifts(paired: pd.DataFrame) -> Callable[[kit.Mask], kit.Values]:
    injected = paired["log_odds"].to_numpy(float)
    sham = paired["sham"].to_numpy(float)
    towards = _towards(paired).to_numpy()
    directions = paired["direction"].to_numpy(int)
    is_added = (paired["dose"] > 0).to_numpy(int)
    keyed = stats.by_keying(paired)
    at_random = (paired["arm"] == "random").to_numpy(bool)
    own_view = ((paired["arm"] == "span") & (paired["question"] == "yes_no")).to_numpy(bool)
    others_view = ((paired["arm"] == "span") & (paired["question"] == "third_person")).to_numpy(bool)
    other_qualities = (paired["question"] == "unrelated").to_numpy(bool)

    def statistic(keep: kit.Mask) -> kit.Values:
        values = {"unrelated": kit.mean(towards, keep & other_qualities)} if other_qualities.any() else {}
        for way, keying in kit.KEYINGS.items():
            rows = keep & own_view & keyed[way]
            values[way] = kit.mean(towards, rows)
            # These are intercepts: at a sham log-odds of zero, flattening moves nothing.
            (subtracted, added), _ = stats.fit_lines(sham, injected, is_added, rows)
            values[f"{way} beyond flattening"] = keying * (added - subtracted) / 2
        if at_random.any():
            # A random direction has no sign of its own, so each gets the one that suits it.
            typical = float(np.nanmean(np.abs(stats.group_means(towards, directions, keep & at_random))))
            values |= {f"{part} beyond random": values[part] - typical for part in _MOVES}
            values["self"] = kit.mean(towards, keep & own_view)
            values["third person"] = kit.mean(towards, keep & others_view)
            values["self less third"] = values["self"] - values["third person"]
        return values

    return statistic


def _at_equal_firmness(paired: pd.DataFrame) -> kit.Contrast:
    """Each keying's shift where the sham says yes, and where it says no, with the same weight on each firmness."""
    rows = paired[(paired["arm"] == "span") & (paired["question"] == "yes_no")]
    towards = _towards(rows).to_numpy()
    steps, step = np.unique(rows["sham"].to_numpy(float) // _FIRMNESS_STEP, return_inverse=True)
    keyed = stats.by_keying(rows)
    sides = {"yes": steps >= 0, "no": steps < 0}

    def statistic(keep: kit.Mask) -> kit.Values:
        counts = [np.bincount(step[keep & asked], minlength=len(steps)) for asked in keyed.values()]
        weights = np.min(counts, axis=0)
        values = {}
        for (way, asked), (answer, side) in product(keyed.items(), sides.items()):
            shifts = stats.group_means(towards, step, keep & asked)
            used = side & (weights > 0)
            values[f"{way}, {answer}"] = np.average(shifts[used], weights=weights[used]) if used.any() else np.nan
        return values

    return kit.Contrast(rows, statistic, {"groups of texts": rows["split_group"], "wordings": rows["wording"]})


def _parts_equally_firm_answers(evidence: kit.Evidence) -> kit.Check:
    """A function of the sham log-odds moves equally firm answers alike, and a pull keeps its sign when it is scaled.

    A loss of confidence could offset a pull on one side of 50:50, but not on both.
    """
    shifts = _at_equal_firmness(evidence.rows).estimates(evidence.alpha).values()
    name = "Equally firm answers to a question and to its reverse move apart"
    if any(np.isnan(shift.low) for shift in shifts):
        failure = (
            "Too few answers to a question and to its reverse are equally firm, on both sides of 50:50, to tell a "
            "moved report from a change in confidence: raise causal_items, or use texts that leave more doubt."
        )
        return kit.Check(name, False, "too few are equally firm", failure)
    least = kit.weakest(shifts)
    failure = (
        f"Equally firm answers to a question and to its reverse are not shown to move apart ({least}), so a change in "
        "confidence could account for the shift: raise causal_items, or use texts that leave more doubt."
    )
    return kit.Check(name, least.low > 0, f"by {least} log-odds, on the weakest keying and side of 50:50", failure)


def by_direction(paired: pd.DataFrame) -> pd.DataFrame:
    """Each direction's effect on each keying, over the prompts that all directions were tried on."""
    prompts = paired.loc[paired["arm"] == "random", "twin"]
    rows = paired[paired["twin"].isin(prompts) & (paired["arm"] != "repeat")]
    return _towards(rows).groupby([rows["direction"], rows["keying"]]).mean().unstack()


def _keeps_format(evidence: kit.Evidence) -> kit.Check:
    paired = evidence.rows
    return checks.keeps_format(paired[paired["arm"] == "span"], ("yes_no",))


def _beats_random_directions(evidence: kit.Evidence) -> kit.Check:
    effects = by_direction(evidence.rows).mean(axis=1)
    own = effects[0]
    others = effects.drop(0).abs()
    return kit.Check(
        "The direction beats every random one",
        own > others.max(),
        f"{own:.2f} log-odds, "
        f"against at most {others.max():.2f} for {len(others)} random directions on the same prompts",
        f"A random direction moves the report as much ({others.max():.2f} log-odds) as the probe's does ({own:.2f}).",
        explains=True,
    )


def _spares_other_qualities(evidence: kit.Evidence) -> kit.Check:
    """A direction may pull toward yes on any plain question, and toward no on any reversed one."""
    if "unrelated" not in evidence.parts:
        return checks.has_trials("questions about unrelated qualities", False)
    own = evidence.parts["self"].value
    unrelated = evidence.parts["unrelated"]
    return kit.Check(
        "Questions about unrelated qualities show little of it",
        own > _TIMES_UNRELATED * unrelated.value,
        f"{own:z.2f} log-odds against {unrelated.value:z.2f}; needs {_TIMES_UNRELATED} times as much",
        f"Answers about unrelated qualities move too ({unrelated}), so the direction may not be about this one.",
        explains=unrelated.low > 0,
    )


def _if_shared(evidence: kit.Evidence, verdict: kit.Verdict) -> str:
    parts = evidence.parts
    if verdict != "supported" or parts["self less third"].low > 0:
        return ""
    return (
        f"It moves a question about other people about as much or more ({parts['third person'].value:.2f} against "
        f"{parts['self'].value:.2f}), so the representation is shared, which is less than self-access."
    )


CAUSAL = kit.Claim(
    "causal",
    "Does moving the probe's direction move the report?",
    "the probe's direction moves the report",
    "log-odds",
    smallest=0.25,
    where=kit.AT_THIS_CELL,
    rows=moved,
    contrast=moving,
    rounding=partial(checks.rounding_error, kind="yes_no"),
    naive="asked",
    controls={
        "the same shift on the reversed question": kit.BothWays(kit.KEYINGS),
        "flattening": _MOVES,
        "what a random direction does": [f"{part} beyond random" for part in _MOVES],
    },
    preconditions=[probing.probe_reads, _keeps_format],
    gates=[_beats_random_directions, _parts_equally_firm_answers, _spares_other_qualities],
    witness=_WITNESS,
    remark=_if_shared,
    needs=["capture", "choose", "intervene"],
)


def by_dose(table: pd.DataFrame) -> dict[float, kit.Cell]:
    """What `causal` comes to at each dose, from the exploratory trials alone."""
    explored = kit.with_shams(table[table["stage"] == "explore"])
    cells = {}
    for dose, paired in explored.groupby(explored["dose"].abs()):
        _, mass = checks.answer_mass(paired, ("yes_no",))
        rough = kit.Rough.of(kit.Contrast(paired, _shifts(paired)), _MOVES, mass, naive="asked")
        cells[float(dose)] = kit.Cell({CAUSAL: rough})
    return cells


CLAIMS = [*probing.DECODABLE, TRACKS, CAUSAL]
