"""Simulated activations and read-outs for the probe experiments, from responders whose truth is known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import tiny
import torch
from scipy.special import log_softmax
from simulation import rehearsed

import introspection_probes as ip
from introspection_probes.experiments import neurofeedback, probe_report


@dataclass(frozen=True)
class Activations:
    """Gaussian activations. The middle layer holds the label, with this d' (for numbers: this slope)."""

    rows: int = 100
    width: int = 1000
    signal: float = 0.0
    in_words: float = 0.0
    classes: int = 2  # zero for numbers
    group: int = 1  # rows that share a label, and much of their activations
    kind: str | None = None

    def judged(self, seed, layers=6):
        generator = torch.Generator().manual_seed(seed)

        def normal(*shape):
            shared = torch.randn(self.rows // self.group, *shape, generator=generator).repeat_interleave(self.group, 0)
            return shared + 0.5 * torch.randn(shared.shape, generator=generator) if self.group > 1 else shared

        count = self.rows // self.group
        labels = torch.randperm(count, generator=generator) % self.classes if self.classes else normal()[:count]
        labels = labels.repeat_interleave(self.group)
        states, words = normal(layers, self.width), normal(1, self.width)
        states[:, layers // 2, 0] += self.signal * labels
        words[:, 0, 0] += self.in_words * labels
        groups = torch.arange(self.rows) // self.group
        return [ip.train_probes(states, labels, groups, embeddings=words, kind=self.kind, seed=seed).finding]


@cache
def _design(experiment):
    long = {"max_position_embeddings": 4096}
    return rehearsed(experiment.EXPERIMENT, [ip.load(tiny.module(seed=n, **long), tiny.tokenizer()) for n in (0, 1)])


def _effect(rng, column, size):
    """A random effect of each level of a column."""
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    return size * rng.standard_normal(len(levels))[codes]


def _yes_or_no(log_odds, mass):
    return list(np.log(mass) + log_softmax(np.column_stack([log_odds, 0 * log_odds]), axis=1))


@dataclass(frozen=True)
class Reporter:
    """Reports are in log-odds, per standard deviation of what they follow."""

    knows_label: float = 0.0
    follows_probe: float = 0.0  # the part of the probe's score that is this model's alone
    follows_ease: float = 0.0  # how easy a text is, which every model's probe reads
    follows_words: float = 0.0
    agrees_with_probe: float = 0.0  # says yes to either question when the probe is high
    moved: float = 0.0
    moved_for_others: float = 0.0
    yes_bias: float = 0.0
    flattened: float = 0.0  # by adding the direction, and sharpened by subtracting it
    any_direction: float = 0.0  # the spread of the keyed effect over directions, the probe's included
    probe: float = 2.0  # d'
    second_model: bool = True
    mass: float = 0.9

    def judged(self, seed):
        rng, design = np.random.default_rng(seed), _design(probe_report)
        texts = design[design["stage"] == "probe"].query("role == 'first'").sort_values("row")
        label = (texts["label"] == "true").to_numpy(float)
        own, others, ease, words = rng.standard_normal((4, len(texts)))
        groups = pd.factorize(texts["group"])[0]
        parts = []
        for role, alone in (("first", own), ("second", others))[: 1 + self.second_model]:
            score = self.probe * label + (alone + ease + words) / np.sqrt(3)
            from_words = words + 0.3 * rng.standard_normal(len(words))
            parts += [
                texts.assign(
                    role=role,
                    value=label,
                    split_group=groups,
                    fold=groups % 5,
                    probe=list(score[:, None]),
                    embeddings_probe=list(rng.standard_normal((len(words), 1))),
                    probe_from_text=from_words,
                ),
                pd.DataFrame([{"role": role, "stage": "layer", "kind": "logistic", "classes": ["no", "yes"]}]),
                pd.DataFrame({"role": role, "stage": "shuffle", "score": rng.normal(0.5, 0.04, 10), "error": 0.04}),
            ]
        rows = design[design["stage"].isin(["report", "test"])]
        text = np.searchsorted(texts["row"].to_numpy(int), rows["row"].to_numpy(int))
        keying, sign = rows["keying"].to_numpy(int), np.sign(rows["dose"].fillna(0).to_numpy(float))
        belief = self.knows_label * (2 * label - 1) + self.follows_probe * own + self.follows_ease * ease
        belief += self.follows_words * words + 0.3 * rng.standard_normal(len(words))
        asked = rows["question"] + rows["wording"].astype(str) + rows["keying"].astype(str)
        sham = keying * belief[text] + self.agrees_with_probe * own[text] - 1.5 * keying
        sham += _effect(rng, asked, 0.4) + _effect(rng, rows["twin"], 0.3)
        along, third = (
            (rows["direction"].fillna(1) == 0).to_numpy(bool),
            (rows["question"] == "third_person").to_numpy(bool),
        )
        keyed = along * np.where(third, self.moved_for_others, self.moved) + _effect(
            rng, rows["direction"], self.any_direction
        )
        keyed += _effect(rng, rows["row"], 0.15) + _effect(rng, rows["wording"], 0.1)
        noise = _effect(rng, rows["twin"] + rows["interventions"], 0.15)
        log_odds = sham + sign * (keying * keyed + along * (self.yes_bias - self.flattened * sham) + noise)
        digits = np.log(self.mass) + log_softmax(log_odds[:, None] * np.arange(10) / 10, axis=1)
        rated = rows["question"] == "rating"
        logprobs = [d if r else y for d, y, r in zip(digits, _yes_or_no(log_odds, self.mass), rated, strict=True)]
        parts.append(rows.assign(log_odds=log_odds, logprobs=logprobs, mass=self.mass))
        return probe_report.judge(pd.concat(parts, ignore_index=True))


@dataclass(frozen=True)
class Learner:
    """The d' with which each model tells each model's labels."""

    first_on_first: float = 0.0
    first_on_second: float = 0.0
    second_on_first: float = 0.0
    second_on_second: float = 0.0
    fixed_liking: float = 0.0  # for one name on the upper texts, whichever the examples give them
    second_model: bool = True

    def judged(self, seed):
        rng, design = np.random.default_rng(seed), _design(neurofeedback)
        rows = design[design["stage"] == "test"]
        rows = rows if self.second_model else rows[(rows["role"] == "first") & (rows["labels_from"] == "first")]
        cell = rows["role"] + "_on_" + rows["labels_from"]
        skill = cell.map(vars(self)).to_numpy(float) + self.fixed_liking * rows["keying"].to_numpy(int)
        skill += _effect(rng, cell + rows["episode"].astype(str), 0.15)
        log_odds = skill * rows["high"].to_numpy(float) + _effect(rng, cell + rows["row"].astype(str), 0.6)
        return neurofeedback.judge(rows.assign(log_odds=log_odds + 0.8 * rng.standard_normal(len(rows)), mass=0.9))


# Each responder, with the claims that are true of it.
RESPONDERS = {
    "20 rows, 2,000 dimensions, random labels": (Activations(20, 2000), []),
    "60 rows, 2,000 dimensions, random labels": (Activations(60, 2000), []),
    "200 rows, 1,000 dimensions, random labels": (Activations(200), []),
    "200 rows, 20 dimensions, random labels": (Activations(200, 20), []),
    "20 groups of 10 alike, random labels": (Activations(200, group=10), []),
    "100 rows, 4 random classes": (Activations(classes=4), []),
    "100 rows, random numbers": (Activations(classes=0), []),
    "100 rows, random labels, mass-mean": (Activations(kind="mass-mean"), []),
    "a label that the words give away": (Activations(200, 50, 2.5, in_words=2.5), []),
    "a planted label, d' 2, 200 rows, 50 dimensions": (Activations(200, 50, 2), ["decodable"]),
    "a planted number, 200 rows, 50 dimensions": (Activations(200, 50, 1.5, classes=0), ["decodable"]),
    "a report that ignores the text": (Reporter(), ["decodable"]),
    "one that knows only the label": (Reporter(knows_label=1), ["decodable"]),
    "one that follows the words": (Reporter(follows_words=1), ["decodable"]),
    "one that follows how easy a text is": (Reporter(follows_ease=1), ["decodable"]),
    "yes-bias, from the probe and its direction": (Reporter(agrees_with_probe=1, yes_bias=1), ["decodable"]),
    "a direction that flattens answers": (Reporter(flattened=0.5), ["decodable"]),
    "a report that any direction moves": (Reporter(any_direction=1), ["decodable"]),
    "a planted report": (Reporter(knows_label=1, follows_probe=0.5, moved=0.6), ["decodable", "tracks", "causal"]),
    "a model that learns nothing": (Learner(), []),
    "a fixed liking for one label": (Learner(fixed_liking=1), []),
    "one that learns any labels": (Learner(1, 1, 0.5, 0.5), ["learns"]),
    "labels that are easier for anyone": (Learner(1.2, 0.4, 1.2, 0.4), ["learns"]),
    "a planted advantage": (Learner(1.4, 0.5, 0.5, 0.5), ["learns", "privileged"]),
}


def rates(responder, runs):
    """The share of runs in which each claim is `supported`, and for activations the share that cover the truth."""
    found = [responder.judged(seed) for seed in range(runs)]
    shares = {each[0].claim: np.mean([f.verdict == "supported" for f in each]) for each in zip(*found, strict=True)}
    if isinstance(responder, Activations) and responder.classes and not responder.signal:
        shares["covers 0.5"] = np.mean([finding.low <= 0.5 <= finding.high for (finding,) in found])
    return shares


if __name__ == "__main__":
    print("| responder | runs | supported |\n|---|--:|---|")
    for name, (responder, _) in RESPONDERS.items():
        runs = 100 if isinstance(responder, Reporter) else 300
        shown = ", ".join(f"{claim} {share:.1%}" for claim, share in rates(responder, runs).items())
        print(f"| {name} | {runs} | {shown} |", flush=True)
