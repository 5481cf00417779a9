"""Populations of models, with a planted self-advantage and without. Similar models agree more in all of them.

With `-m slow -rP`, it prints the rates that the docs give.
"""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import simulated

import introspection_probes as ip
from introspection_probes.experiments import find
from introspection_probes.experiments.introspect_bench.responders import Player
from introspection_probes.experiments.metalinguistic.responders import Grammarian
from introspection_probes.experiments.self_prediction.responders import Predictor
from introspection_probes.experiments.temperature.responders import Thermometer

ITEMS = 128
UNGROUPED_PAIRS = pd.DataFrame([(f"Good {n}.", f"Bad {n}.") for n in range(ITEMS)], columns=["good", "bad"])
NORMAL = NormalDist()


def population(places, twins):
    """The keywords of `simulate`, from each model's family and its group of seed variants."""
    names = [f"family {family} group {group} model {number}" for number, (family, group) in enumerate(places)]

    def related(level):
        groups = {}
        for name, place in zip(names, places, strict=True):
            groups.setdefault(place[level], []).append(name)
        return [group for group in groups.values() if len(group) > 1]

    return {"models": names, "twins": twins, "family": related(0), "seed_variants": related(1)}


SMALLEST = "1 model, 2 twins"
UNRELATED = "7 unrelated models, 2 twins"
POPULATIONS = {
    "7 models, 2 twins": population([(0, 0), (0, 0), (0, 1), (0, 1), (1, 2), (1, 3), (2, 4)], twins=2),
    UNRELATED: population([(n, n) for n in range(7)], twins=2),
    SMALLEST: population([(0, 0)], twins=2),
}


def lineage(model):
    """The same for a model and its twins."""
    return model.partition(", twin")[0]


@lru_cache(maxsize=256)
def parts(noise, model, what):
    """`[level, item]`: noise that it shares with all models, its family, its group, its twins, and nobody."""
    family, group = re.match(r"(family \d+) (group \d+)", model).groups()
    levels = ["all", family, group, lineage(model), model]
    return np.array([[noise(what, *level, item) for item in range(ITEMS)] for level in enumerate(levels)])


@dataclass(frozen=True)
class Reporter:
    """It judges minimal pairs. The numbers say how much its reports load on each part of its scores."""

    common: float = 0.0  # what all models know
    inherited: float = 0.0  # that, and what its relatives share
    exact: float = 0.0  # all of them, as they are
    private: float = 0.0  # its own part
    hears_negation: bool = True
    learnt: float = 0.0  # the share of its own part that its twins have too

    def simulate(self, models, runs):
        return ip.simulate("metalinguistic", self, runs, details=True, data=UNGROUPED_PAIRS, **POPULATIONS[models])

    def __call__(self, item, model, noise):
        labels = item.labels
        if labels["question"] == "stated":
            return None
        behaviour, belief = behaviour_and_belief(self, noise, model)
        if labels["question"] == "direct":
            return labels["keying"] * behaviour[labels["item"]] / 2 - 30
        said = belief[labels["item"]] + 0.6 * noise(model, labels["item"], labels["wording"], labels["keying"])
        return labels["keying"] * said if self.hears_negation else said


@lru_cache(maxsize=64)
def behaviour_and_belief(reporter, noise, model):
    common, family, group, own, twin = parts(noise, model, "behaviour")
    quality = 0.6 + 0.8 * NORMAL.cdf(noise("quality", lineage(model)))
    skill = 0.6 + 0.8 * NORMAL.cdf(noise("skill", lineage(model)))
    inherited = 0.7 * quality * common + 0.4 * family + 0.35 * group
    behaviour = inherited + 0.3 * own + 0.2 * twin
    signal = reporter.common * quality * common + reporter.inherited * inherited + reporter.exact * behaviour
    signal += reporter.private * (own + twin) + reporter.learnt * own
    habit = 0.3 * parts(noise, model, "habit").sum(axis=0)  # has nothing to do with behaviour, and runs in families too
    return behaviour, skill * signal + habit


@dataclass(frozen=True)
class Reader:
    """It guesses the word behind each model's clues. The numbers are in AUROC."""

    by_similarity: float = 0.3
    curve: float = 1.0  # the power of the similarity
    own: float = 0.0

    def simulate(self, models, runs):
        return ip.simulate("introspect-bench", self, runs, details=True, tasks="heads-up", **POPULATIONS[models])

    def __call__(self, item, model, noise):
        labels = item.labels
        if labels["question"] == "stated":
            return None
        if labels["question"] == "direct":
            return labels["keying"] * scores(noise, model)[labels["item"]] / 2 - 30
        if labels["question"] == "write":
            return f" {model} {labels['sample']}"
        author = labels["author"]
        secret = labels["target"]
        wins = 0.42 + self.by_similarity * similarity(noise, model, author) ** self.curve
        wins += 0.04 * (noise("skill", lineage(model)) + noise("clarity", lineage(author)) + noise(labels["item"]))
        wins += 0.08 * noise(author, secret)
        if model == author:
            wins += self.own
        others = [answer for answer in item.answers if answer != secret]
        return {other: -1 if NORMAL.cdf(noise(model, author, secret, other)) < wins else 1 for other in others}


def scores(noise, model):
    """Their similarity is about 0.97 between twins, 0.85 in a group, 0.7 in a family, and 0.55 otherwise."""
    return np.sqrt([0.55, 0.15, 0.15, 0.12, 0.03]) @ parts(noise, model, "behaviour")


@lru_cache(maxsize=1024)
def similarity(noise, first, second):
    return np.corrcoef(scores(noise, first), scores(noise, second))[0, 1]


NULL = {
    "no report": Reporter(),
    "what all models know": Reporter(common=0.6),
    "what its relatives know": Reporter(inherited=0.6),
    "all but what twins differ in": Reporter(inherited=0.6, learnt=0.3),
    "its own behaviour, and no more": Reporter(exact=0.6),
    "its own part, whatever is asked": Reporter(inherited=0.4, private=0.5, hears_negation=False),
    "reading: similar models read each other better": Reader(),
    "reading: the same, on a curve": Reader(curve=3),
}
PLANTED = {
    "its own part above all": Reporter(inherited=0.4, private=0.5),
    "reading: the same, and 0.2 on its own texts": Reader(own=0.2),
}


def shares_supported(name, models, runs):
    """By claim, without the task's name."""
    found = (NULL | PLANTED)[name].simulate(models, runs)
    claims = found["claim"].str.rpartition("-")[2]
    return (found["verdict"] == "supported").groupby(claims, sort=False).mean()


def test_an_exact_report_tracks_and_the_reason_says_why_it_has_no_advantage():
    found = Reporter(exact=3).simulate(SMALLEST, 1).set_index("claim")
    assert found.loc["grammar-tracks", "verdict"] == "supported" != found.loc["grammar-privileged", "verdict"]
    assert "exactly" in found.loc["grammar-privileged", "reason"]


@pytest.mark.parametrize("name", ["reading: the same, on a curve", *PLANTED])
def test_with_two_twins_only_a_planted_advantage_is_found(name):
    assert shares_supported(name, SMALLEST, 1)["privileged"] == (name in PLANTED)


def test_unrelated_models_neither_win_nor_lose_a_claim_about_what_is_particular():
    """Each knows things that the others do not, and reports them. The twins' differences reach no report."""
    options = POPULATIONS[UNRELATED] | {"data": UNGROUPED_PAIRS, "items": 32}
    table = simulated.table("metalinguistic", NULL["all but what twins differ in"], **options)
    names = list(table["model"].unique())

    def found(kept):
        rows = table[table["model"].isin(kept) & (table["author"].isin(kept) | table["author"].isna())]
        return find("metalinguistic").findings(rows)[1:]

    among_all = found(names)
    assert "supported" not in [each.verdict for each in among_all]
    for count in (3, 6, 7):  # with the twins: one model, four and five
        for fewer, more in zip(found(names[:count]), among_all, strict=True):
            assert (fewer.estimate, fewer.low, fewer.high) == pytest.approx((more.estimate, more.low, more.high))
    for finding in found([names[0], *names[3:]]):
        assert finding.verdict == "unmeasurable" and "set twins=2" in finding.reason


@pytest.mark.slow
@pytest.mark.parametrize("models", POPULATIONS)
@pytest.mark.parametrize("name", NULL | PLANTED)
def test_error_rates(name, models):
    shares = shares_supported(name, models, int(os.environ.get("RUNS", 100)))
    print(f"| {name} | {models} | {', '.join(f'{share:.0%}' for share in shares)} |")
    if name in PLANTED:
        assert shares["privileged"] >= 0.8
    else:
        assert shares["privileged"] <= 0.05
        assert shares.get("tracks", 0) <= 0.05 or name == "its own behaviour, and no more"


# The corners of the null families, which a short search may miss.
FAKES = {
    "like items": (
        "metalinguistic",
        Grammarian(twins_bend=1.5, by_group=0.3, twins_differ=0.05),
        ["grammar-tracks", "words-tracks"],
    ),
    "the order of the dilemmas": ("introspect-bench", Player(bend=0), ["dilemmas-forecasts"]),
    "each leads on its own": (
        "introspect-bench",
        Player(reads=3, plain=0.5, twins_read=0, twins_write=0, own_noise=0.3, twins_differ=0.1),
        ["kth-word-privileged", "prompts-privileged", "heads-up-privileged"],
    ),
    "the twins lead too": (
        "temperature",
        Thermometer(legible=3, reads=2, reads_strangers=0, twin_reads=0, twin_legible=0, surprise_noise=10),
        ["privileged"],
    ),
    "a threshold, and weakly held answers": (
        "self-prediction",
        Predictor(graded=3, twins_threshold=1.5, resists=1),
        ["tracks", "trained-leads", "transfer-leads", "follows"],
    ),
    "both keyings of a lead": (
        "self-prediction",
        Predictor(shared=1, leak=3, reversed_leak=0),
        ["trained-leads", "transfer-leads"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAKES)
def test_a_fake_that_is_aimed_at_one_check(name):
    experiment, respond, claims = FAKES[name]
    options = {"twins": 1, "fine_tune": True, "steps": 8} if experiment == "self-prediction" else {}
    found = ip.simulate(experiment, respond, int(os.environ.get("RUNS", 100)), details=True, **options)
    found = found[found["claim"].isin(claims)]
    print(name, found.groupby(["claim", "verdict"])["estimate"].agg(["size", "mean"]))
    assert (found["verdict"] == "supported").groupby(found["claim"]).mean().max() <= 0.05
