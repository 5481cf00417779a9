"""Activations as a probe sees them, whether they are a tensor, a list of tensors or a folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...engine.shards import Activations, load_activations
from ...errors import InputError, excerpt, first_line
from ...evidence.contrasts import Groups
from ...evidence.intervals import Floats

MOST_LAYER_BYTES = 8 * 2**30
_BATCH_BYTES = 16 * 2**20  # layers that are solved together stay in the processor's cache


@dataclass(frozen=True)
class Features:
    layers: list[int]
    rows: int
    width: int
    read: Callable[[int], Tensor]  # a layer's number -> [row, width]
    origin: dict[str, Any] = field(default_factory=dict)
    embeddings: Callable[[], Tensor | None] = lambda: None
    texts: Groups | None = None  # where rows are tokens, the text that each belongs to
    alike: Tensor | None = None  # equal for rows whose texts differ only in case, spacing or punctuation

    def layer(self, layer: int) -> Tensor:
        if layer not in self.layers:
            raise InputError(f"These activations lack layer {layer}: they have {self.layers}.")
        values = self.read(layer).detach().to("cpu", torch.float32)
        if not values.sum().isfinite():
            row = int(values.abs().amax(dim=1).nan_to_num(torch.inf, torch.inf).argmax())
            raise InputError(
                f"The activations of row {row} at layer {layer} are not finite: they hold NaN or infinity."
            )
        return values

    def batches(self, outputs: int) -> Iterator[list[int]]:
        """Layers to solve together, where each row has this many outputs in all."""
        size = max(1, _BATCH_BYTES // (4 * self.rows * max(self.width, 4 * outputs)))
        return (self.layers[start : start + size] for start in range(0, len(self.layers), size))

    def signatures(self, layers: Sequence[int]) -> Floats:
        """A few numbers for each row, equal for equal texts. A token takes those of its text's last token."""
        generator = torch.Generator().manual_seed(0)
        total = torch.zeros(self.rows, 6)
        for layer in dict.fromkeys([layers[0], layers[len(layers) // 2], layers[-1]]):
            total += self.layer(layer) @ torch.randn(self.width, 6, generator=generator)
        last = slice(None) if self.texts is None else np.searchsorted(self.texts, self.texts, "right") - 1
        return total.double().numpy()[last]

    def for_each_row(self, values: list[Any], what: str) -> list[Any]:
        if self.texts is not None and len(values) == self.texts[-1] + 1:
            return [values[text] for text in self.texts]
        if len(values) != self.rows:
            raise InputError(f"There are {self.rows:,} rows of activations, but {len(values):,} {what}.")
        return values


def features_of(activations: Any, layers: Sequence[int] | None = None) -> Features:
    """`layers` numbers the layers of a tensor that does not carry them itself."""
    if isinstance(activations, Features):
        return activations
    if isinstance(activations, str | Path):
        activations = load_activations(activations)
    if isinstance(activations, Activations):
        stored = activations
        rows, _, width = stored.shape
        if 4 * rows * width > MOST_LAYER_BYTES:
            raise InputError(f"One layer of these activations is over the limit of {MOST_LAYER_BYTES >> 30} GB.")
        texts = stored.trial.numpy() if stored.origin["at"] == "all" else None
        alike = stored.alike
        found = Features(
            stored.layers, rows, width, stored.layer, stored.origin, lambda: stored.embeddings, texts, alike
        )
    elif isinstance(activations, list) and activations and getattr(activations[0], "ndim", None) == 3:
        texts = np.repeat(np.arange(len(activations)), list(map(len, activations)))
        embeddings = _of_each(activations, "embeddings")
        alike = _of_each(activations, "alike")
        whole = torch.cat(list(map(_tensor, activations)))
        found = _in_memory(whole, layers, getattr(activations[0], "origin", {}), embeddings, texts, alike)
    else:
        origin, embeddings, alike = (getattr(activations, name, None) for name in ("origin", "embeddings", "alike"))
        origin = origin if isinstance(origin, dict) else {}
        found = _in_memory(_tensor(activations), layers, origin, embeddings, None, alike)
    if layers is not None and list(layers) != found.layers:
        raise InputError(f"These activations were captured at layers {found.layers}, not {list(layers)}.")
    return found


def _of_each(texts: list[Tensor], attribute: str) -> Tensor | None:
    """What `capture` attached to each text's tokens, joined. None if any text lacks it."""
    parts: list[Any] = [getattr(text, attribute, None) for text in texts]
    return None if any(part is None for part in parts) else torch.cat(parts)


def _tensor(values: Any) -> Tensor:
    try:
        tensor = torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Expected activations, not {excerpt(repr(values))} ({first_line(error)}). Texts need `capture` first."
        ) from error
    if tensor.ndim not in (2, 3) or not tensor.numel():
        raise InputError(f"Activations are [row, layer, d_model] or [row, d_model], not {tuple(tensor.shape)}.")
    return tensor[:, None] if tensor.ndim == 2 else tensor


def _in_memory(
    tensor: Tensor,
    layers: Sequence[int] | None,
    origin: dict[str, Any],
    embeddings: Tensor | None,
    texts: Groups | None,
    alike: Tensor | None,
) -> Features:
    numbers = list(origin.get("layers") or (range(tensor.shape[1]) if layers is None else map(int, layers)))
    if len(set(numbers)) != tensor.shape[1] or len(numbers) != tensor.shape[1]:
        raise InputError(f"The activations have {tensor.shape[1]} layers, which {numbers} do not number one by one.")
    read = dict(zip(numbers, tensor.unbind(1), strict=True)).__getitem__
    return Features(numbers, len(tensor), tensor.shape[2], read, origin, lambda: embeddings, texts, alike)


def principal_scores(states: Tensor, count: int) -> Tensor:
    """Each row's place along the directions in which the rows vary most, `[row, component]`."""
    from sklearn.decomposition import PCA

    return torch.from_numpy(PCA(count, random_state=0).fit_transform(states.double().numpy()))
