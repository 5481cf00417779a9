"""Nested cross-validation: each fold is scored by a probe whose scaling, penalty and layer were chosen without it.

There are six choosers: one for each fold, which sees the other four, and one that sees all five and gives the probe
that is kept. A chooser validates on each fold that it sees. A fit that leaves out two folds serves both of their
choosers, so sixteen training sets are enough.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...evidence.contrasts import Groups
from ...evidence.decoding import Labels, Sample, score
from ...evidence.intervals import Floats
from .features import Features, features_of
from .labels import Target
from .solver import Design, Fit, Kind, losses
from .splits import FOLDS, joined

STRENGTHS = {"logistic": [10.0**power for power in range(-4, 3)], "ridge": [10.0**power for power in range(-6, 3)]}
_PAST_THE_BEST = 1.005  # a chooser whose loss has risen by this much tries no weaker penalty
_CHOOSERS = FOLDS + 1
_LEFT_OUT = [*({fold} for fold in range(FOLDS)), set(), *map(set, combinations(range(FOLDS), 2))]
# For each chooser, the training set whose fit it validates on each fold.
_VALIDATED = torch.tensor([[_LEFT_OUT.index(own | {fold}) for fold in range(FOLDS)] for own in _LEFT_OUT[:_CHOOSERS]])


@dataclass(frozen=True)
class LayerFit:
    layer: int
    held_out: Floats  # [row, output]
    shuffled: Floats  # [shuffle, row, output], held out likewise
    merits: list[tuple[float, float]]  # how each chooser rates this layer; higher is better
    C: float
    centre: Tensor  # of the fit on all rows, whose outputs are (state - centre) @ weight.T + bias
    weight: Tensor
    bias: Tensor


@torch.no_grad()
def fit_layers(
    features: Features,
    kind: Kind,
    targets: Tensor,
    folds: Groups,
    C: float | None = None,
    nested: bool = True,
    shuffles: Sequence[Tensor] = (),
    labels: Labels | None = None,
) -> Iterator[LayerFit]:
    """Fit every layer. Unless `nested`, only the kept probe has a chooser. Merits need the `labels`."""
    fold = torch.from_numpy(folds)
    sets = torch.stack(
        [~torch.isin(fold, torch.tensor(list(out))) for out in _LEFT_OUT[: None if nested else _CHOOSERS]]
    )
    validated = _VALIDATED[:, fold] if nested else fold.expand(_CHOOSERS, -1)
    seen = sets[:_CHOOSERS]
    strengths = [C] if C else STRENGTHS.get(kind, [1.0])
    # Numbers are fitted on a standard scale, which changes no fit but suits float32.
    middle, unit = (targets.mean(), targets.std()) if kind == "ridge" else (0, 1)
    scaled = (targets - middle) / unit

    for layers in features.batches(len(sets) * len(targets)):
        design = Design([features.layer(layer) for layer in layers], sets)
        loss, chosen, validation, outputs, weights = _best_penalties(design, kind, scaled, strengths, validated)

        by_chance = [
            _pick(design.fit(kind, range(FOLDS), (each[None] - middle) / unit, chosen[:, :FOLDS]).outputs, fold[None])
            for each in shuffles
        ]
        held_out = torch.cat([_pick(outputs, fold[None]), *by_chance], dim=1).mT.double() * unit + middle
        for number, layer in enumerate(layers):
            merits = []
            for chooser in range(0 if nested else FOLDS, _CHOOSERS) if labels is not None else ():
                rows = seen[chooser].numpy()
                views = (validation[number, chooser].T * unit + middle).double().numpy()
                rated = score(views[rows], labels[rows], folds[rows]).value  # type: ignore[index]
                merits.append((float(np.nan_to_num(rated, nan=-np.inf)), -float(loss[number, chooser])))
            kept = weights[number, FOLDS] * unit
            yield LayerFit(
                layer,
                held_out[number, 0].numpy(),
                held_out[number, 1:].numpy(),
                merits,
                float(f"{chosen[number, FOLDS]:.6g}"),
                design.centre[number].clone(),
                kept[:, :-1] / design.scale[number],
                kept[:, -1] + middle,
            )


def _best_penalties(
    design: Design, kind: Kind, targets: Tensor, strengths: Sequence[float], validated: Tensor
) -> list[Tensor]:
    """For each layer and chooser: the least validation loss, its C, the validation outputs, and its own fit."""
    fit: Fit | None = None
    best: list[Tensor] = []
    searching = torch.tensor(True)
    for strength in strengths:
        fit = design.fit(kind, range(len(design.sets)), targets[None], strength, start=fit)
        validation = _pick(fit.outputs, validated)
        loss = (losses(kind, validation, targets) * design.sets[:_CHOOSERS]).sum(dim=-1)
        now = [
            loss,
            torch.full_like(loss, strength),
            validation,
            fit.outputs[:, :_CHOOSERS],
            fit.weights[:, :_CHOOSERS],
        ]
        best = best or now
        better = searching & (loss < best[0])
        for kept, found in zip(best, now, strict=True):
            kept[better] = found[better]
        searching = searching & (loss <= _PAST_THE_BEST * best[0])
        if not searching.any():
            break
    return best


def _pick(outputs: Tensor, fits: Tensor) -> Tensor:
    """From `[layer, fit, output, row]`, each row's outputs under the fit that each line of `fits` names for it."""
    return outputs.gather(1, fits[None, :, None].expand(len(outputs), -1, outputs.shape[2], -1))


class BestLayers:
    """Each chooser's best layer so far. Only these are kept, so memory does not grow with the layers."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.fits: list[LayerFit] = []

    def offer(self, fit: LayerFit) -> None:
        held = self.fits or [fit] * len(fit.merits)
        self.fits = [fit if fit.merits[n] > old.merits[n] else old for n, old in enumerate(held)]

    def held_out(self) -> tuple[Floats, Floats]:
        """Each row's outputs, true and shuffled, at the layer that was chosen without its fold."""
        true = np.empty_like(self.fits[0].held_out)
        shuffled = np.empty_like(self.fits[0].shuffled)
        for fold, fit in enumerate(self.fits[:FOLDS]):
            rows = self._sample.folds == fold
            true[rows] = fit.held_out[rows]
            shuffled[:, rows] = fit.shuffled[:, rows]
        return true, shuffled


def nested_outputs(features: Features, target: Target, sample: Sample) -> Floats:
    """Held-out outputs with every choice made inside the training part, and nothing else."""
    best = BestLayers(sample)
    for fit in fit_layers(features, target.kind, target.tensor(), sample.folds, labels=target.values):
        best.offer(fit)
    return best.held_out()[0]


def class_scores(train: Tensor, labels: Sequence[Any], groups: Sequence[Any], test: Tensor) -> dict[Any, Floats]:
    """Each class's ridge score on each row of `test`. The penalty is chosen on groups that a fit has not seen."""
    classes = list(dict.fromkeys(labels))
    targets = torch.tensor([[label == each for label in labels] for each in classes], dtype=torch.float32)
    (fit,) = fit_layers(features_of(train), "ridge", targets, joined([groups]) % FOLDS, nested=False)
    return dict(zip(classes, ((test - fit.centre) @ fit.weight.T + fit.bias).double().numpy().T, strict=True))
