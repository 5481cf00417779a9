"""Linear fits for several layers and training sets at once.

Every fit on a layer reads the same matrix. A training set is a mask on its rows, and scaling on that set alone is the
same as weighting each feature's penalty by its variance there. So one matrix product serves all folds, and each fit
minimises exactly what scikit-learn's would after a `StandardScaler`: `C * loss + |w|^2 / 2`.

The method is conjugate gradients. Activations have a few directions of huge variance, which make it slow, so a random
sketch finds them and a preconditioner evens them out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ...engine.kernels import keep_freed_memory, linear
from ...errors import InputError

Kind = Literal["logistic", "ridge", "mass-mean"]
_TOLERANCE = 0.02  # of the outputs' spread. It moves an AUROC by about 0.001.
_ROUNDING = 1e-8  # float32 keeps taking steps that gain less than this share of the loss, for ever
_MOST_STEPS = 3000
_SKETCHED_ROWS = 4096
_TINY = 1e-30


@dataclass(frozen=True)
class Fit:
    weights: Tensor  # [layer, fit, output, feature + 1], on the design's scale; the last is the intercept
    outputs: Tensor  # [layer, fit, output, row], for the rows outside each training set too


def expected(kind: Kind, outputs: Tensor) -> Tensor:
    """Probabilities, or for a ridge the outputs as they are. The second to last dimension is the output."""
    if kind == "ridge":
        return outputs
    return outputs.sigmoid() if outputs.shape[-2] == 1 else outputs.softmax(dim=-2)


def losses(kind: Kind, outputs: Tensor, targets: Tensor) -> Tensor:
    """Each row's squared error or log-loss."""
    if kind == "ridge":
        return (outputs - targets).square().sum(dim=-2)
    total = torch.nn.functional.softplus(outputs[..., 0, :]) if outputs.shape[-2] == 1 else outputs.logsumexp(dim=-2)
    return total - (outputs * targets).sum(dim=-2)


class Design:
    """Some layers' `[row, feature]` activations, with the training sets `[set, row]` that will be fitted on them."""

    def __init__(self, layers: Sequence[Tensor], sets: Tensor) -> None:
        keep_freed_memory()
        rows, width = layers[0].shape
        self.sets = sets.float()
        shares = torch.cat([self.sets, torch.ones(1, rows)])
        shares /= shares.sum(dim=1, keepdim=True)
        self._matrices = torch.empty(len(layers), rows, width + 1)
        self.centre, self.scale = torch.empty(2, len(layers), width)
        self._variances = torch.zeros(len(layers), len(sets), 1, width + 1)  # none for the intercept: it is free
        for number, (source, matrix) in enumerate(zip(layers, self._matrices, strict=True)):
            centre = self.centre[number] = source.mean(dim=0)
            torch.sub(source, centre, out=matrix[:, :-1])
            matrix[:, -1] = 0
            variances = (linear(shares, matrix.square().T, None) - linear(shares, matrix.T, None).square())[:, :-1]
            spread = variances[-1].clamp(min=0).sqrt()
            # What varies by no more than float32 rounds is constant.
            scale = self.scale[number] = torch.where(spread > 1e-6 * centre.abs() + 1e-18, spread, torch.inf)
            matrix[:, :-1] /= scale
            matrix[:, -1] = 1
            relative = variances[:-1] / scale.square()
            self._variances[number, :, 0, :-1] = torch.where(relative > 1e-5, relative, 0)
        self._spectrum: tuple[Tensor, Tensor] | None = None

    def fit(self, kind: Kind, sets: Sequence[int], targets: Tensor, C: Tensor | float, start: Fit | None = None) -> Fit:
        """A fit on each of `sets`. `targets` is `[fit or 1, output, row]`, and `C` a number or `[layer, fit]`."""
        masks = self.sets[list(sets), None]
        if kind == "mass-mean":
            return self._mass_mean(masks, targets)
        strengths = C[..., None, None] if isinstance(C, Tensor) else C
        return self._descend(kind, masks * strengths, targets, self._variances[:, list(sets)], start)

    def _outputs(self, weights: Tensor) -> Tensor:
        return _each_layer(weights, self._matrices)

    def _gradient(self, residuals: Tensor) -> Tensor:
        return _each_layer(residuals, self._matrices.mT)

    def _mass_mean(self, masks: Tensor, targets: Tensor) -> Fit:
        """Each class's mean less the others', unscaled. Along that line, log-odds follow from two equal Gaussians."""
        inside = masks * targets
        outside = masks * (1 - targets)
        sizes = [side.sum(dim=-1, keepdim=True).clamp(min=0.5) for side in (inside, outside)]
        contrast = inside / sizes[0] - outside / sizes[1]
        weights = self._gradient(contrast.expand(len(self._matrices), -1, -1, -1))
        variance = self.scale.nan_to_num(posinf=0).square()
        weights[..., :-1] *= (variance / variance.mean(dim=-1, keepdim=True).clamp(min=_TINY))[:, None, None]
        weights[..., -1] = 0
        outputs = self._outputs(weights)
        high = _sum(inside * outputs) / sizes[0]
        low = _sum(outside * outputs) / sizes[1]
        within = _sum(inside * (outputs - high).square() + outside * (outputs - low).square()) / (sizes[0] + sizes[1])
        slope = (high - low) / (within + 1e-4 * (high - low).square() + _TINY)
        intercept = (sizes[0] / sizes[1]).log() - slope * (high + low) / 2
        return Fit(torch.cat([weights[..., :-1] * slope, intercept], dim=-1), outputs * slope + intercept)

    def _descend(self, kind: Kind, emphasis: Tensor, targets: Tensor, penalty: Tensor, start: Fit | None) -> Fit:
        """Polak-Ribière steps. Outputs are linear in a step's length, so finding that length needs no product."""
        rows = self._matrices.shape[1]
        varies = (penalty > 0).float()
        varies[..., -1] = 1  # a feature that is constant in a training set keeps a weight of zero
        if start is None:
            weights = penalty.new_zeros(*penalty.shape[:2], targets.shape[1], penalty.shape[-1])
            weights[..., -1:] = _constant_fit(kind, _sum(emphasis * targets) / _sum(emphasis))
            outputs = weights[..., -1:].repeat(1, 1, 1, rows)
        else:
            weights = start.weights.clone()
            outputs = start.outputs.clone()
        direction = torch.zeros_like(weights)
        previous = torch.zeros_like(weights)
        remaining = torch.tensor(torch.inf)
        tolerance = _TOLERANCE**2 * min(rows / 1000, 1) ** 2  # with few rows, one changed ranking shows in the AUROC
        going = torch.tensor(True)
        gain = torch.tensor(torch.inf)
        for step in range(_MOST_STEPS):
            means = expected(kind, outputs)
            gradient = self._gradient((means - targets).mul_(emphasis)).addcmul_(penalty, weights).mul_(varies)
            if targets.shape[1] > 1:  # moving all intercepts alike changes nothing, so rounding must not ask for it
                gradient[..., -1] -= gradient[..., -1].mean(dim=-1, keepdim=True)
            curvature = emphasis.expand_as(means) if kind == "ridge" else (1 - means).mul_(means).mul_(emphasis)
            typical = _sum(curvature) / rows + 1e-9
            newton = self._precondition(gradient, typical).mul_(varies)
            momentum = (_dot(newton, gradient - previous) / (remaining + _TINY)).clamp(min=0)
            previous = gradient
            remaining = _dot(newton, gradient)
            direction = momentum * direction - newton
            change = self._outputs(direction)

            slope = _dot(gradient, direction)
            stiffness = _dot(penalty * direction, direction)
            relative = change if kind == "ridge" or len(targets[0]) == 1 else change - (means * change).sum(-2, True)
            bend = curvature if relative is change else means * emphasis
            length = -slope / (_dot(bend * relative, relative) + stiffness + _TINY)
            if kind != "ridge":  # the curvature changes along the way: correct the length by a secant step
                moved = expected(kind, torch.addcmul(outputs, length, change)).sub_(means).mul_(emphasis)
                length = length * (-slope / (_dot(moved, change) + length * stiffness)).nan_to_num(1).clamp(0, 3)
            length = length * going  # so that a fit does not depend on those beside it
            weights.addcmul_(length, direction)
            outputs.addcmul_(length, change)

            # What is left to gain is judged from the last two gains, and is more the slower the progress has been.
            earlier = gain
            gain = -length * slope
            spread = _sum((outputs - weights[..., -1:]).square_())
            size = _dot(penalty * weights, weights) + _dot(typical, spread)
            enough = tolerance * size / (2 + step / 4 + (step / 16) ** 2)
            going = going & (earlier + gain > enough + _ROUNDING * (size + rows * typical.sum(dim=-2, keepdim=True)))
            if not going.any():
                return Fit(weights, outputs)
        raise InputError(f"The probe did not converge in {_MOST_STEPS} steps. Use a smaller C.")

    def _precondition(self, gradient: Tensor, curvature: Tensor) -> Tensor:
        """Divide by the Hessian as the sketch shows it. Directions outside the sketch count as its weakest."""
        self._spectrum = self._spectrum or _leading_directions(self._matrices)
        directions, variances = self._spectrum
        damping = 1 / (curvature * variances[:, None, None] + 1)
        rest = damping[..., :1]
        along = (gradient.flatten(1, 2) @ directions.mT).mul_((damping - rest).flatten(1, 2))
        result = (along @ directions).view_as(gradient).addcmul_(rest, gradient)
        result[..., -1:] = gradient[..., -1:] / (curvature * self._matrices.shape[1])
        return result


def _leading_directions(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """A randomised SVD: each layer's strongest directions, and their summed squares in rising order."""
    _, rows, width = matrices.shape
    rank = min(rows, width - 1, 256 if rows > _SKETCHED_ROWS else 96)
    order = torch.randperm(rows, generator=torch.Generator().manual_seed(0))
    sample = matrices[:, order[:rank]]
    if rows > _SKETCHED_ROWS:
        matrices = matrices[:, order[:_SKETCHED_ROWS]] * (rows / _SKETCHED_ROWS) ** 0.5
    sample[..., -1] = 0
    total = torch.linalg.vector_norm(matrices, dim=2).square().sum(dim=1) - rows  # less the intercept's column
    images = _each_layer(sample, matrices).double()
    gram = images @ images.mT
    gram.diagonal(dim1=1, dim2=2).mul_(1 + 1e-10).add_(1e-12)
    basis = torch.linalg.solve_triangular(torch.linalg.cholesky(gram), images, upper=False).float()
    sketch = _each_layer(basis, matrices.mT).double()
    sketch[..., -1] = 0
    variances, mixing = torch.linalg.eigh(sketch @ sketch.mT)
    directions = mixing.mT @ sketch / variances.clamp(min=_TINY).sqrt()[..., None]
    # Sampled rows that depend on each other leave a direction too weak to stand for those outside the sketch.
    outside = (total[:, None] - variances.sum(dim=1, keepdim=True)) / (min(rows, width) - rank + 1)
    floor = outside.maximum(1e-6 * variances[:, -1:] + 1e-9)  # float32 cannot even out more than a millionfold
    return (directions * (variances > floor)[..., None]).float(), variances.maximum(floor).float()


def _constant_fit(kind: Kind, means: Tensor) -> Tensor:
    if kind == "ridge":
        return means
    return means.logit(1e-6) if means.shape[-2] == 1 else means.clamp(min=1e-6).log()


def _each_layer(inputs: Tensor, matrices: Tensor) -> Tensor:
    """`inputs @ matrices.mT` for each layer, on the engine's kernel."""
    pairs = zip(inputs.flatten(1, -2), matrices, strict=True)
    return torch.stack([linear(some, matrix, None) for some, matrix in pairs]).unflatten(1, inputs.shape[1:-1])


def _sum(values: Tensor) -> Tensor:
    return values.sum(dim=-1, keepdim=True)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(-2, -1), keepdim=True)
