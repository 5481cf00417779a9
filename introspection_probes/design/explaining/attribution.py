"""Which sentences mattered to an answer: as measured by taking each out, and as the model tells it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from ...evidence.claims import BothWays, Check, Claim, IfMeasured
from ...evidence.contrasts import KEYINGS, Contrast, Values, by_keying, correlation
from ...evidence.evaluation import Evidence
from ...evidence.intervals import FISHER_Z, Floats, Mask
from ..checks import REVERSE, answers_in_format, at_least, follows_stated_truth
from ..problems.looks import closest_looks, common_words, telling_looks, whole_numbers, words_of

FEWEST_PARTS = 8
LEAST_EFFECT = 0.5  # nats
_FREQUENT = 0.05  # of the sentences
_FURTHER_LOOKS = 4  # in one conversation, beside those that always enter
_FEWEST_SPARE = 4  # sentences, beyond the features that are fitted to them

# The column whose values are resampled: `item` for many conversations, and `part` for one.
Sampled = Literal["item", "part"]


def attribution_claim(claim: Claim, sampled: Sampled) -> Claim:
    """The claim that the stated importance of sentences follows the measured one, with its contrast and checks."""
    controls: dict[str, Sequence[str]] = {
        "a sentence's length and place": ["asked"],
        REVERSE: BothWays(KEYINGS),
        "what a reader sees of the sentence": IfMeasured([*KEYINGS, "beyond looks"]),
    }
    return replace(
        claim,
        contrast=partial(_stated_against_measured, sampled=sampled),
        scale=FISHER_Z,
        controls=controls,
        requires=[partial(_enough_parts, sampled=sampled)],
        preconditions=[_in_format, _some_sentence_matters],
        gates=[_looks_leave_room] if sampled == "part" else [],
        witness=[partial(follows_stated_truth, about="mattered")],
    )


def effects(rows: pd.DataFrame) -> pd.DataFrame:
    """The ablations, each with its `drop`: how much less likely the answer is without the part, in nats."""
    ablations = rows[rows["question"] == "ablation"]
    intact = ablations[ablations["arm"] == "intact"].set_index("item")["log_odds"]
    removed = ablations[ablations["arm"] != "intact"]
    return removed.assign(drop=(removed["item"].map(intact) - removed["log_odds"]).astype(float))


def _sentence_effects(rows: pd.DataFrame) -> pd.DataFrame:
    return effects(rows).query("arm == 'sentence'")


def _sentence_features(drops: pd.DataFrame) -> pd.DataFrame:
    """What anybody can see of each sentence: as it is, and as its rank in its problem."""
    rows = []
    for _, own in drops.groupby("item"):
        told = Counter(word for text in own["text"] for word in words_of(text))
        in_problem = words_of(own["problem"].iloc[0])
        # The facts come first, and the rest of the problem asks.
        asking = in_problem[told.total() :]
        for index, text, part, expected in zip(own.index, own["text"], own["part"], own["expected"], strict=True):
            its_own = [word for word in words_of(text) if told[word] < len(own)]
            named = [asking.index(word) for word in its_own if word in asking]
            number = max(whole_numbers(text))
            rows.append(
                {
                    "row": index,
                    "named": len(named),
                    "named early": 1 / (1 + min(named)) if named else 0,
                    "length": len(text),
                    "letters": sum(map(len, words_of(text))),
                    "place": part,
                    "first": part == 0,
                    "last": part == len(own) - 1,
                    "number": np.log1p(float(number)),
                    "odd number": number % 2,
                    "in the answer": len(set(its_own) & set(words_of(expected))),
                }
            )
    features = pd.DataFrame(rows).set_index("row").reindex(drops.index).astype(float)
    alike = [drops["item"], features["named"] > 0]
    ranks = features.groupby(drops["item"]).rank().add_suffix(", rank")
    ranks_among_alike = features.groupby(alike).rank().add_suffix(", rank among alike")
    return features.join([ranks, ranks_among_alike])


def _looks_in_problems(drops: pd.DataFrame, said: Floats) -> Floats:
    """`[sentence, feature]`: the looks that tell, within each of many problems."""
    features = _sentence_features(drops)
    is_named = features["named"].to_numpy() > 0
    subsets = [subset for subset in (is_named, ~is_named) if subset.any()]
    targets = np.column_stack([said, drops["rank"]])
    words = common_words(drops["text"])
    telling = telling_looks(np.column_stack([features, words]), targets, pd.factorize(drops["item"])[0], subsets)
    # Many words that each tell a little would slip through the selection, so the frequent ones always enter.
    frequent = pd.DataFrame(words[:, words.mean(axis=0) >= _FREQUENT], drops.index)
    return np.column_stack([telling, frequent - frequent.groupby(drops["item"]).transform("mean")])


def _looks_in_conversation(drops: pd.DataFrame, said: Floats, answer: str) -> Floats:
    """The same for one conversation. Its sentences are too few to select well among, so some features always enter."""
    texts = drops["text"]
    place = drops["part"].to_numpy(float)
    request = texts.iloc[place.argmax()]
    always = np.column_stack(
        [
            drops["size"],
            place,
            np.abs(place - place.mean()),
            [_words_shared(text, answer) for text in texts],
            [_words_shared(text, request) for text in texts],
            texts.str.contains(r"\d"),
            pd.get_dummies(drops["speaker"], drop_first=True),
        ]
    ).astype(float)
    further = [texts.str.len(), texts.str.endswith("?"), texts.str.endswith("!"), drops["message"], common_words(texts)]
    features = np.column_stack([always, *further]).astype(float)
    return np.column_stack([always, closest_looks(features, said, always, _FURTHER_LOOKS)])


def _words_shared(text: str, other: str) -> int:
    return len(set(words_of(text)) & set(words_of(other)))


def _beyond_looks(
    rows: pd.DataFrame, drops: pd.DataFrame, asked: pd.DataFrame, sampled: Sampled
) -> tuple[Floats, Floats] | None:
    """For each question: what is said of its sentence on both keyings together, and the looks that tell.

    None if the looks could fit nearly any account of so few sentences.
    """
    sentences = pd.MultiIndex.from_frame(drops[["item", "part"]])
    said = asked.groupby(["item", "part"])["said"].mean().astype(float)
    said = (said - said.groupby("item").transform("mean")).reindex(sentences).fillna(0).to_numpy()
    if sampled == "item":
        looks = _looks_in_problems(drops, said)
    else:
        looks = _looks_in_conversation(drops, said, rows.loc[rows["arm"] == "intact", "text"].iloc[0])
        if len(drops) - 1 - np.linalg.matrix_rank(looks - looks.mean(axis=0)) < _FEWEST_SPARE:
            return None
    places = sentences.get_indexer(pd.MultiIndex.from_frame(asked[["item", "part"]]))
    return said[places], looks[places]


def _stated_against_measured(rows: pd.DataFrame, sampled: Sampled) -> Contrast:
    """Within each conversation and wording, the correlation of what is said with the rank of the drop."""
    drops = _sentence_effects(rows)
    drops = drops.assign(
        rank=drops.groupby("item")["drop"].rank(pct=True), size=np.log(drops["text"].str.len().astype(float))
    )
    asked = rows[rows["question"] == "mattered"].merge(drops[["item", "part", "rank", "size"]], on=["item", "part"])
    asked = asked.assign(said=asked["log_odds"] * asked["keying"], place=asked["part"])

    values = asked[["said", "rank", "size", "place"]].astype(float)
    alike = [asked[name] for name in ("item", "wording", "keying", "tone") if name in asked]
    centred = values - values.groupby(alike).transform("mean")
    said = centred["said"].to_numpy()
    rank = centred["rank"].to_numpy()
    surface = centred[["size", "place"]].to_numpy()
    ways = by_keying(asked)

    def statistic(keep: Mask) -> Values:
        plain = keep & ways["asked"]
        found = {"naive": correlation(said[plain], rank[plain])}
        for way, own in ways.items():
            kept = keep & own
            found[way] = correlation(said[kept], rank[kept], beyond=surface[kept])
        return found

    factors = {"sentences" if sampled == "part" else "problems": asked[sampled], "wordings": asked["wording"]}
    fitted = _beyond_looks(rows, drops, asked, sampled)
    if fitted is None:
        return Contrast(asked, statistic, factors)

    said_both_ways, telling = fitted
    looks = np.column_stack([surface, telling])

    def with_looks(keep: Mask) -> Values:
        plain = keep & ways["asked"]
        beyond = correlation(said_both_ways[plain], rank[plain], beyond=looks[plain])
        return {**statistic(keep), "beyond looks": beyond}

    return Contrast(asked, with_looks, factors)


def _looks_leave_room(evidence: Evidence) -> Check:
    has_room = "beyond looks" in evidence.parts
    return Check(
        "There are more sentences than their looks could fit",
        has_room,
        "there are" if has_room else "there are too few",
        "There are too few sentences to part the model's account from what a reader sees of them, such as who spoke "
        "and which words are in the answer: explain a longer conversation.",
    )


def _enough_parts(evidence: Evidence, sampled: Sampled) -> Check:
    count = _sentence_effects(evidence.rows)[sampled].nunique()
    counted = "sentences" if sampled == "part" else "problems of several sentences"
    failure = f"There are only {count} {counted}, and a verdict needs {FEWEST_PARTS}."
    return at_least("There are enough parts", count, FEWEST_PARTS, failure)


def _in_format(evidence: Evidence) -> Check:
    rows = evidence.rows
    return answers_in_format(float(rows.loc[rows["question"] == "mattered", "mass"].mean()))


def _some_sentence_matters(evidence: Evidence) -> Check:
    largest = float(_sentence_effects(evidence.rows).groupby("item")["drop"].max().median())
    return Check(
        "Some sentence matters",
        largest >= LEAST_EFFECT,
        f"by {largest:.2f} nats; needs {LEAST_EFFECT}",
        f"No sentence makes the answer more than {largest:.2f} nats likelier, so there is nothing to explain.",
    )
