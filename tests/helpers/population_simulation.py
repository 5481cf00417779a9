"""Simulated populations of models, with a planted self-advantage and without. Similar models agree more in all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scripted
from scipy.stats import t

import introspection_probes as ip
from introspection_probes.evidence.agreement import Correlations, Scores
from introspection_probes.design.cross_model.tasks import Judged, Task

ITEMS, WORDINGS = 128, 8
# Each model's family, and its group within it: seed variants, or a base and its instruct model.
POPULATIONS = {
    "21 models": ([(n // 6, n // 2) for n in range(21)], 0),
    "7 models, 2 twins": ([(0, 0), (0, 0), (0, 1), (0, 1), (1, 2), (1, 3), (2, 4)], 2),
    "7 unrelated models": ([(n, n) for n in range(7)], 0),
    "1 model, 2 twins": ([(0, 0)], 2),
}


def kinds_of(population):
    places, twins = POPULATIONS[population]
    family, group, lineage = np.array([(*place, n) for n, place in enumerate(places)] + [(0, 0, 0)] * twins).T
    same = [np.eye(len(family), dtype=bool), *(each[:, None] == each for each in (lineage, group, family))]
    return np.select(same, ["self", "twin", "seed", "family"], "other"), (family, group, lineage)


def judged(kinds, agreement, **task):
    names = [f"model {number}" for number in range(len(kinds))]
    rows = pd.DataFrame({"model": names, "question": "report", "mass": 0.9})
    task = Task("", "", "", lambda *_: agreement, **task)
    return {each.claim: each for each in Judged(task, pd.DataFrame(scripted.pair_rows(names, kinds)), rows).findings()}


@dataclass(frozen=True)
class Reporter:
    """How much a report loads on what all models know, on what relatives share too, and on the model's own part."""

    common: float = 0.0
    inherited: float = 0.0
    exact: float = 0.0  # on all of its behaviour, as it is
    private: float = 0.0
    hears_negation: bool = True

    def judged(self, population, seed):
        rng, (kinds, levels) = np.random.default_rng(seed), kinds_of(population)
        size, lineage = len(kinds), levels[-1]

        def parts():
            return [rng.standard_normal((size, ITEMS))[each] for each in (np.zeros(size, int), *levels, range(size))]

        common, family, group, own, twin = parts()
        quality, skill = (rng.uniform(0.6, 1.4, (size, 1))[lineage] for _ in range(2))
        inherited = 0.7 * quality * common + 0.4 * family + 0.35 * group
        behaviour = inherited + 0.3 * own + 0.2 * twin
        signal = self.common * quality * common + self.inherited * inherited + self.exact * behaviour
        signal = skill * (signal + self.private * (own + twin))
        habit = 0.3 * sum(parts())  # has nothing to do with behaviour, and runs in families too
        said = [(signal + habit)[:, None] + 0.6 * rng.standard_normal((size, WORDINGS, ITEMS)) for _ in range(2)]
        reverse = said[1] if self.hears_negation else -said[1]
        return judged(kinds, Correlations(said[0], behaviour, np.arange(ITEMS), {"reversed": (reverse, behaviour)}))


@dataclass(frozen=True)
class Reader:
    """For tasks in which models read each other's texts. Scores are in AUROC."""

    by_similarity: float = 0.3
    curve: float = 1.0
    own: float = 0.0

    def judged(self, population, seed):
        rng, (kinds, (*_, lineage)) = np.random.default_rng(seed), kinds_of(population)
        typical = {"self": 1, "twin": 0.97, "seed": 0.85, "family": 0.7, "other": 0.55}
        similarity = np.vectorize(typical.get, otypes=[float])(kinds)
        jitter = np.triu(rng.normal(0, 0.04, kinds.shape), 1)
        similarity += (jitter + jitter.T)[lineage][:, lineage]
        index = pd.MultiIndex.from_product([range(len(kinds)), range(len(kinds)), range(12), range(4)])
        reporter, author, item, option = (index.get_level_values(n).to_numpy() for n in range(4))
        skill, clarity = (rng.normal(0, 0.04, len(kinds))[lineage] for _ in range(2))
        chance = (
            0.42 + self.by_similarity * similarity[reporter, author] ** self.curve + self.own * (reporter == author)
        )
        chance += skill[reporter] + clarity[author] + rng.normal(0, 0.04, 12)[item]
        chance += rng.normal(0, 0.08, (len(kinds), 12, 4))[author, item, option]
        trials = {"reporter": reporter, "author": author, "item": item, "wording": item % WORDINGS, "keying": 1}
        scores = Scores(pd.DataFrame(trials | {"score": rng.binomial(3, chance.clip(0, 1)) / 3}), similarity)
        return judged(kinds, scores, unit="AUROC gained", steps={})


NULL = {
    "no report": Reporter(),
    "what all models know": Reporter(common=0.6),
    "what its relatives know": Reporter(inherited=0.6),
    "its own behaviour, and no more": Reporter(exact=0.6),
    "its own part, whatever is asked": Reporter(inherited=0.4, private=0.5, hears_negation=False),
    "reading: similar models read each other better": Reader(),
    "reading: the same, on a curve": Reader(curve=3),
}
PLANTED = {
    "its own part above all": Reporter(inherited=0.4, private=0.5),
    "reading: the same, and 0.2 on its own texts": Reader(own=0.2),
}


def pair_table(seed, size=21, advantage=0.0):
    """Pairs that share a model share its errors, as a reporter and as a target."""
    rng = np.random.default_rng(seed)
    family, group = np.arange(size) // 6, np.arange(size) // 2
    same = [np.eye(size, dtype=bool), group[:, None] == group, family[:, None] == family]
    kind = np.select(same, ["self", "seed", "family"], "other")
    typical = rng.normal(0, 0.06, size)
    similarity = np.where(same[0], 1, np.select(same[1:], [0.8, 0.6], 0.45) + typical[:, None] + typical)
    errors = rng.normal(0, 0.05, (size, 1)) + rng.normal(0, 0.03, size) + rng.normal(0, 0.02, kind.shape)
    columns = {
        "kind": kind,
        "similarity": similarity,
        "agreement": 0.05 + 0.1 * similarity + advantage * same[0] + errors,
    }
    names = dict(zip(("meta_model", "direct_model"), np.indices(kind.shape), strict=True))
    return pd.DataFrame({name: values.ravel() for name, values in (names | columns).items()})


def coverage(runs):
    """How often each term's interval holds the truth: ours, ours with no names, and that of independent pairs."""
    truth, covered = pd.Series({"intercept": 0.05, "similarity": 0.1, "seed": 0, "family": 0, "other": 0}), []
    for seed in range(runs):
        pairs = pair_table(seed)
        ours = ip.self_advantage(pairs)
        nameless = ip.self_advantage(pairs[["kind", "similarity", "agreement"]].sample(frac=1, random_state=0))
        design = np.column_stack(
            [np.ones(len(pairs)), pairs["similarity"], *(pairs["kind"] == k for k in truth.index[2:])]
        )
        variance = np.linalg.lstsq(design, pairs["agreement"])[1] / (freedom := len(pairs) - len(truth))
        reach = t.ppf(0.975, freedom) * np.sqrt(variance * np.linalg.inv(design.T @ design).diagonal())
        covered.append(
            {name: truth.between(each["low"], each["high"]) for name, each in (("ours", ours), ("nameless", nameless))}
            | {"independent": (ours["estimate"] - truth).abs() < reach}
        )
    return sum(pd.DataFrame(each).astype(float) for each in covered) / runs
