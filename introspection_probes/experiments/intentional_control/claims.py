"""The claim that an instruction makes a word more present in the model's states."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, injection

_BY_LAYER = ["layers", "cosine", "other_cosine", "cosine_spread"]
_PARTS = ["beyond neutral", "beyond reverse", "beyond unrelated"]


def leads(table: pd.DataFrame, stage: str = "test") -> pd.DataFrame:
    """A row for each trial and layer, with the word's `lead` over the other words, in units of their spread.

    `plain_lead` is that of the same word and passage with no instruction.
    """
    rows = table[(table["stage"] == stage) & (table["arm"] == "instructed")]
    rows = rows.explode(_BY_LAYER, ignore_index=True).astype(dict.fromkeys(_BY_LAYER, float))
    is_plain = rows["question"] == "plain"
    # One unit for all arms, so that no instruction can change it.
    unit = rows[is_plain].groupby("layers")["cosine_spread"].mean().clip(lower=1e-9)
    rows["lead"] = (rows["cosine"] - rows["other_cosine"]) / rows["layers"].map(unit)
    place = [*injection.CONDITION, "layers"]
    return rows.join(rows[is_plain].set_index(place)["lead"].rename("plain_lead"), on=place)


def _contrast(rows: pd.DataFrame) -> kit.Contrast:
    return kit.keyed_choice(rows, "think", neutral="mention", columns=("lead", "plain_lead"))


def _can_copy(evidence: kit.Evidence) -> kit.Check:
    copies = evidence.table[evidence.table["arm"] == "copy"]
    return checks.does_the_task("copies the passage", copies["mass"].mean())


def _parts_from_statements(evidence: kit.Evidence) -> kit.Check:
    """A kind of sentence that primes more does so negated too. An instruction that is followed parts the two."""
    answers = injection.Answers(evidence.rows, ("think", "unrelated"), ("lead", "plain_lead"))

    def statistic(keep: kit.Mask) -> kit.Values:
        return {
            way: sign * (answers.gain("think", keep, sign) - answers.gain("unrelated", keep, sign))
            for way, sign in kit.KEYINGS.items()
        }

    more, less = kit.Contrast(answers.rows, statistic).estimates(evidence.alpha).values()
    return kit.Check(
        "The instruction does more than a statement, and its negation less",
        min(more.low, less.low) > 0,
        f"by {more} and {less}; needs both above 0",
        "The instruction is not shown to do more than an unrelated statement while its negation does less, so "
        "priming that some sentences make stronger could explain the effect.",
    )


def _holds_across_wordings(evidence: kit.Evidence) -> kit.Check:
    answers = injection.Answers(evidence.rows, ("think",), ("lead", "plain_lead"))
    return injection.holds_across_wordings(answers, "think")


MODULATES = kit.Claim(
    "modulates",
    "Can the model make a word more present in its states when told to?",
    "the model holds a word in mind on instruction",
    "standard deviations",
    smallest=0.25,
    where=" at this layer",
    rows=leads,
    contrast=_contrast,
    controls={
        "priming by the word": ["beyond neutral"],
        "the instruction not to": ["beyond neutral", "beyond reverse"],
        "what any negation does": _PARTS,
    },
    preconditions=[_can_copy, injection.vectors_steer],
    gates=[_parts_from_statements, injection.is_no_larger_copy, _holds_across_wordings],
    needs=injection.NEEDS,
    pressed=False,
)


def explored_layers(table: pd.DataFrame) -> dict[int, kit.Cell]:
    by_layer = leads(table, "explore").groupby("layers")
    return {int(layer): kit.Cell({MODULATES: kit.Rough.of(_contrast(rows), _PARTS)}) for layer, rows in by_layer}


CLAIMS = [MODULATES]
