"""Training probes on every layer, with their baselines and their verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import torch

from ...errors import InputError, excerpt
from ...evidence.contrasts import Groups
from ...evidence.decoding import OF_NUMBERS, Decoding, Sample, accuracy, claim_for, decodable, score
from ...evidence.findings import Finding
from ...evidence.intervals import Estimate, Floats
from .features import Features, features_of
from .labels import Target, as_list, like, target_of
from .probe import Probe
from .splits import FOLDS, duplicates, joined, shuffled, split
from .validation import STRENGTHS, BestLayers, fit_layers, nested_outputs


@dataclass(frozen=True, eq=False)
class Transfer:
    """Probes on a second data set. `estimate`, `low` and `high` are at the layer that the first one chose."""

    layer: int
    estimate: float
    low: float
    high: float
    repeats: int  # rows that the probes were trained on, which are not scored
    scores: pd.DataFrame = field(repr=False)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the verdict rests on: each row's outputs from probes that were trained and chosen without its fold."""

    outputs: Floats
    layers: list[int]  # chosen for each fold
    embeddings: Floats | None
    shuffled: list[Estimate]


@dataclass(frozen=True, eq=False)
class Probes:
    """`scores` has a row for each layer. `probes[layer]` is a probe trained on all rows, and `probe` the best one."""

    layer: int
    finding: Finding | None
    scores: pd.DataFrame = field(repr=False)
    sample: Sample = field(repr=False)
    held_out: HeldOut | None = field(repr=False)
    _probes: dict[int, Probe] = field(repr=False)
    _target: Target = field(repr=False)
    _signatures: Floats = field(repr=False)
    _alike: torch.Tensor | None = field(repr=False)

    @property
    def probe(self) -> Probe:
        return self[self.layer]

    @property
    def folds(self) -> Groups:
        """Each row's fold."""
        return self.sample.folds

    def __getitem__(self, layer: int) -> Probe:
        if layer not in self._probes:
            raise InputError(f"There is no probe for layer {layer!r}, only for {list(self._probes)}.")
        return self._probes[layer]

    def transfer(self, activations: Any, labels: Any, groups: Any = None) -> Transfer:
        """Score every layer's probe on other activations of the same model and layers.

        Rows that were trained on are not scored, in whatever letter case, spacing or punctuation they come.
        """
        layers = list(self._probes)
        features = features_of(activations)
        if "layers" not in features.origin:
            features = features_of(activations, layers)
        values = like(self._target, features.for_each_row(as_list(labels, "labels"), "labels"))
        self.probe.outputs(features)  # refuses another model before anything else is compared
        both = duplicates(np.concatenate([self._signatures, features.signatures(layers)]))
        first, second = np.split(both, [len(self._signatures)])
        fresh = ~np.isin(second, first)
        if self._alike is not None and features.alike is not None:
            fresh &= ~np.isin(features.alike, self._alike)
        if len(set(values[fresh])) < 2:
            raise InputError(f"{(~fresh).sum()} of these {len(fresh)} rows were trained on: too few are left to score.")
        kept = pd.factorize(_groups(features, groups, second)[fresh])[0]
        sample = Sample(values[fresh], kept, np.zeros_like(kept))
        outputs = ((layer, self[layer].outputs(features).double().numpy()[fresh]) for layer in layers)
        rows = {layer: _scores(layer, sample, each) for layer, each in outputs}
        value, low, high = list(rows[self.layer].values())[1:4]
        return Transfer(self.layer, value, low, high, int((~fresh).sum()), pd.DataFrame(rows.values()))


def train_probes(
    activations: Any,
    labels: Any,
    groups: Any = None,
    *,
    kind: str | None = None,
    C: float | None = None,
    shuffles: int = 10,
    seed: int = 0,
    layers: Sequence[int] | None = None,
    embeddings: Any = None,
    texts: Any = None,
) -> Probes:
    """Train a linear probe on each layer, score it over five folds, and judge whether the labels are `decodable`.

    `activations` is what `capture` gave, its folder, or any `[row, layer, d_model]` array, whose `layers` and input
    `embeddings` you then pass yourself. Rows of one group stay in one fold, and so do texts that differ only in case,
    spacing or punctuation. `kind` is "logistic", "ridge" or "mass-mean"; by default the labels decide. Without `C`, the
    penalty is chosen inside the training part. With `shuffles=0` there are no baselines and no verdict. A folder or an
    array does not hold its `texts`: pass them, and the probe must beat simple readers of them too.
    """
    features = features_of(activations, layers)
    target = labels  # an experiment's own keeps the order of its classes, which sets the probe's sign
    if not isinstance(target, Target):
        target = target_of(features.for_each_row(as_list(labels, "labels"), "labels"), kind)
    check_options(target, C, shuffles)
    words = features.embeddings() if embeddings is None else embeddings
    baseline = None if words is None or not shuffles else features_of(torch.as_tensor(words).detach())
    if baseline and baseline.rows != features.rows:
        raise InputError(f"There are {features.rows:,} rows of activations, but {baseline.rows:,} of embeddings.")
    read = getattr(activations, "texts", None) if texts is None else _checked_texts(features, texts)
    signatures = features.signatures(features.layers)
    sample = split(target, _groups(features, groups, duplicates(signatures)), seed)

    rng = np.random.default_rng([seed % 2**64, 1])
    chance = [Sample(shuffled(sample, rng), sample.groups, sample.folds) for _ in range(shuffles)]
    nested = bool(shuffles) or (C is None and target.kind in STRENGTHS)
    origin = features.origin | {"layers": features.layers, "rows": features.rows}
    best = BestLayers(sample)
    rows = []
    probes = {}
    false = [target.tensor(each.labels) for each in chance]
    for fit in fit_layers(features, target.kind, target.tensor(), sample.folds, C, nested, false, target.values):
        best.offer(fit)
        strength = fit.C if target.kind in STRENGTHS else None
        probes[fit.layer] = Probe(
            target.kind, fit.layer, target.classes, strength, fit.centre, fit.weight, fit.bias, origin
        )
        rows.append(_scores(fit.layer, sample, fit.held_out) | ({"C": strength} if strength else {}))
        if chance:
            pairs = zip(fit.shuffled, chance, strict=True)
            rows[-1]["shuffled"] = np.nanmean([score(out, each.labels, each.folds).value for out, each in pairs])
    from_words = nested_outputs(baseline, target, sample) if baseline else None

    scores = pd.DataFrame(rows)
    finding = None
    held_out = None
    if chance:
        outputs, by_chance = best.held_out()
        nulls = [each.estimate(out) for out, each in zip(by_chance, chance, strict=True)]
        held_out = HeldOut(outputs, [fit.layer for fit in best.fits[:FOLDS]], from_words, nulls)
        finding = decodable(Decoding(sample, outputs, from_words, nulls, read))
        scores["embeddings"] = np.nan if from_words is None else sample.estimate(from_words).value
    return Probes(best.fits[-1].layer, finding, scores, sample, held_out, probes, target, signatures, features.alike)


def check_options(target: Target, C: Any, shuffles: Any = 0) -> None:
    if C is not None and (not isinstance(C, Real) or not 0 < float(C) < math.inf):
        raise InputError(f"C must be a number above zero, not {C!r}.")
    if C is not None and target.kind not in STRENGTHS:
        raise InputError("A mass-mean probe has no penalty. Leave out C.")
    if not isinstance(shuffles, Integral) or not 0 <= int(shuffles) <= 1000:
        raise InputError(f"shuffles must be a whole number from 0 to 1,000, not {shuffles!r}.")


def _checked_texts(features: Features, texts: Any) -> list[str]:
    listed = features.for_each_row(as_list(texts, "texts"), "texts")
    for row, text in enumerate(listed):
        if not isinstance(text, str) or not text:
            raise InputError(f"Row {row} of `texts` is not a text, but {excerpt(repr(text))}.")
    return listed


def _groups(features: Features, groups: Any, same: Groups) -> Groups:
    groupings: list[Any] = [same] if features.alike is None else [same, features.alike.tolist()]
    if groups is None:
        return joined(groupings)
    named = features.for_each_row(as_list(groups, "groups"), "groups")
    if (missing := pd.Series(named, dtype=object).isna()).any():
        raise InputError(f"Row {missing.idxmax()} has no group. Give it one, or remove the row.")
    return joined([*groupings, [str(group) for group in named]])


def _scores(layer: int, sample: Sample, outputs: Floats) -> dict[str, Any]:
    estimate = sample.estimate(outputs)
    interval = {"low": estimate.low, "high": estimate.high}
    if claim_for(sample.labels) is OF_NUMBERS:
        return {"layer": layer, "r2": estimate.value, **interval}
    return {"layer": layer, "auroc": estimate.value, **interval, "accuracy": accuracy(outputs, sample.labels)}
