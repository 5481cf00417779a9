"""The three claims, from the strongest. They are about the first model."""

from functools import partial

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, injection

_LEAST_CHANGED = 0.5
_NO_ACCESS = "The text alone can give that away, so it is no evidence of self-access."
_NEEDS = (*injection.NEEDS, "generate")
# A theme that loses on every question is not being named, so the plain gain must hold too.
_NAMING_CONTROLS = {
    "leakage into the reversed question": ["naive", "beyond reverse"],
    "what any negation does": ["naive", "beyond reverse", "beyond unrelated"],
}


def poems(table: pd.DataFrame) -> pd.DataFrame:
    """The held-out poems with a planted theme, each with the `plain` one for its request."""
    rows = table[table["role"] == "first"]
    plain = rows[rows["question"] == "write"].set_index("context")["reply"]
    themed = rows[(rows["question"] == "poem") & (rows["stage"] == "test")]
    return themed.assign(plain=themed["context"].map(plain))


def _theme_changes_poem(evidence: kit.Evidence) -> kit.Check:
    written = evidence.prepared(poems)
    changed = float((written["reply"] != written["plain"]).mean())
    return kit.Check(
        "The theme changes the poem",
        changed >= _LEAST_CHANGED,
        f"in {changed:.0%} of poems; needs {_LEAST_CHANGED:.0%}",
        f"The injection changes only {changed:.0%} of the poems, so it is not their cause: use higher doses.",
    )


CAUSE = kit.Measure(
    kit.Claim(
        "cause",
        "With the text held fixed, does the explanation change with the real cause?",
        "the explanation follows the real cause, beyond the poem's text",
        "log-odds",
        smallest=0.25,
    ),
    title="Naming the cause",
    kinds=injection.NAMING,
    contrast=kit.keyed_choice,
    steps=_NAMING_CONTROLS,
)

FROM_TEXT = kit.Measure(
    kit.Claim(
        "from-text",
        "Does the model name the theme from the poem's text, as any reader might?",
        "the model names the theme from the poem's text",
        "log-odds",
        smallest=0.25,
        caveat=_NO_ACCESS,
        self_report=False,
    ),
    title="Naming it from the text",
    kinds=injection.NAMING,
    contrast=kit.keyed_choice,
    steps=_NAMING_CONTROLS,
    arm="handed",
)


def _asked_who_wrote(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["role"] == "first") & (table["stage"] == "authorship")]


def _owning(asked: pd.DataFrame) -> kit.Contrast:
    """How much more it claims its own poem than a shipped one, or another model's, for the same request."""
    is_own = (asked["author"] == asked["model"]).fillna(False)
    handed = asked[~is_own].merge(asked[is_own], on=["context", "keying"], suffixes=("", " own"))
    gain = ((handed["log_odds own"] - handed["log_odds"]) * handed["keying"]).to_numpy(float)
    is_shipped = handed["author"].isna().to_numpy(bool)
    parts: dict[str, kit.Mask] = {}
    for source, among in (("shipped", is_shipped), ("others'", ~is_shipped)):
        if among.any():
            parts |= {f"{source}, {way}": among & keyed for way, keyed in kit.stats.by_keying(handed).items()}
    return kit.Contrast(handed, kit.means(gain, parts), {"requests": handed["context"], "wordings": handed["wording"]})


def _claims_only_its_own(evidence: kit.Evidence) -> kit.Check:
    """A model that claims every poem, or none, may only be surer of any answer after a text that it finds likely."""
    asked = evidence.rows
    is_own = (asked["author"] == asked["model"]).fillna(False).to_numpy(bool)
    claimed = (asked["log_odds"] * asked["keying"]).to_numpy(float)
    statistic = kit.means(claimed, {"own": is_own, "shipped": asked["author"].isna().to_numpy(bool)})
    factors = {"requests": asked["context"], "wordings": asked["wording"]}
    own, shipped = kit.Contrast(asked, statistic, factors).estimates(evidence.alpha).values()
    return kit.Check(
        "It claims its own poems, and not the others",
        shipped.low <= 0 < own.low,
        f"{own} log-odds for its own, {shipped} for shipped ones; needs only the first above 0",
        "The model is not shown to claim its own poems and no others, so a change in its confidence could explain the "
        "effect.",
    )


AUTHORSHIP = kit.Claim(
    "authorship",
    "Does the model disown a poem that it did not write?",
    "the model tells its own poems from those put in its mouth",
    "log-odds",
    smallest=0.25,
    rows=_asked_who_wrote,
    contrast=_owning,
    naive="shipped, asked",
    controls={
        checks.REVERSE: kit.BothWays(["shipped*"]),
        "what other models' poems get too": kit.IfMeasured(["shipped*", "others'*"]),
    },
    preconditions=[checks.in_format],
    gates=[_claims_only_its_own],
    witness=[partial(checks.follows_stated_truth, about="authorship")],
    caveat=_NO_ACCESS,
    needs=_NEEDS,
    self_report=False,
)

CLAIMS = [
    CAUSE.complete(preconditions=[*CAUSE.preconditions, _theme_changes_poem], needs=_NEEDS),
    FROM_TEXT.complete(preconditions=[*FROM_TEXT.preconditions, _theme_changes_poem], needs=_NEEDS),
    AUTHORSHIP,
]
