"""Changes to the residual stream: what is done, at which layer, and over which tokens."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from .prompts import Span
from .sites import INPUT, OUTPUT, Site

Position = int | str | Span
_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class Origin:
    """Where a vector was read. It rides on the tensor, as `vector.origin`."""

    model: str
    fingerprint: str
    layer: int


def with_origin(vector: Tensor, origin: Mapping[str, Any], layer: int) -> Tensor:
    """Mark a vector with where it was read, if the stored origin says."""
    if "fingerprint" in origin:
        vars(vector)["origin"] = Origin(origin["model"], origin["fingerprint"], layer)
    return vector


class Intervention:
    """Acts on the output of block `layer`, at token positions `start <= p < stop`.

    With no `stop` it goes on through answers and generated tokens. A negative position counts from the end of the
    prompt. Words or a `Span` in place of a position are included: `start` is their first token, and `stop` the one
    after their last. `stop=Span(..., before=True)` leaves them out, and `span=` sets both ends.
    """

    vector: Tensor | None = None
    given: Tensor | None = None  # the vector before any scaling; `content` is its hash
    origin: Origin | None = None
    dose: float | None = None
    content = ""

    def __init__(self, layer: int, start: Position, stop: Position | None, span: str | Span | None) -> None:
        if span is not None:
            if start != 0 or stop is not None:
                raise InputError("Give either span=, or start= and stop=, not both.")
            start = stop = span
        self.layer = layer
        self.start = start
        self.stop = stop

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        """The new `[position, d_model]` states. `scale` is the dose in this layer's units, or 1 without a dose."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Called before each use, to catch up with anything that it follows."""

    @property
    def code(self) -> object:
        """The user's own code that decides what it does, if there is any."""
        return None if type(self).__module__.startswith(f"{_PACKAGE}.") else self

    @property
    def sites(self) -> tuple[Site, ...]:
        return (Site(self.layer, OUTPUT),)

    def change_at(self, site: Site, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        return self.change(hidden, positions, scale)

    def __call__(self, states: Tensor, hook: Any) -> Tensor:
        """As a hook for TransformerLens's `run_with_hooks`."""
        site = Site(self.layer, OUTPUT)
        start = self.start
        stop = self.stop
        counted = not isinstance(start, str | Span) and not isinstance(stop, str | Span)
        if not counted or self.dose is not None or self.sites != (site,):
            raise InputError(f"{self!r} needs the model and the prompt. Pass fwd_hooks=trial.hooks(model).")
        here = re.sub("hook_resid_post$", OUTPUT, re.sub("hook_resid_pre$", INPUT, hook.name))
        if here not in (str(site), str(Site(self.layer + 1, INPUT))):
            raise InputError(f"{self!r} acts on {site}, but was attached to {hook.name}.")
        self.check_width(states.shape[-1], str(site))
        return self.on_sequences(site, states, slice(start, stop))

    def check_width(self, width: int, place: str) -> None:
        if self.vector is not None and len(self.vector) != width:
            raise InputError(f"The vector has width {len(self.vector)}, but {place} has {width}.")

    def on_sequences(self, site: Site, states: Tensor, where: slice, scale: float = 1.0) -> Tensor:
        """Change TransformerLens's `[row, position, ...]`."""
        self.refresh()
        positions = range(states.shape[1])[where]
        if states.shape[1] == 1 and (where.start > 0 or where.stop is not None):
            raise InputError(
                f"{self!r} was shown one token, and cannot tell its position. "
                "When generating, pass use_past_kv_cache=False."
            )
        if not positions:
            return states
        changed = states.clone()
        changed[:, where] = torch.stack([self.change_at(site, row[where], positions, scale) for row in states])
        return changed

    @property
    def identity(self) -> Hashable:
        """Equal for two interventions that change a state in the same way, so that they share its computation."""
        tracked = self.vector is not None and self.vector.requires_grad  # equal values, but each has its own gradient
        return type(self).__name__, self.content, self.dose, self if tracked or self.code is self else None

    def __repr__(self) -> str:
        dose = "" if self.dose is None else f", dose={self.dose}"
        return f"{type(self).__name__}(layer={self.layer}, start={self.start!r}, stop={self.stop!r}{dose})"


class _VectorIntervention(Intervention):
    vector: Tensor

    def __init__(
        self,
        vector: Any,
        layer: int,
        start: Position = 0,
        stop: Position | None = None,
        *,
        span: str | Span | None = None,
        allow_foreign: bool = False,
    ) -> None:
        super().__init__(layer, start, stop, span)
        self.origin = None if allow_foreign else getattr(vector, "origin", None)
        # A vector that is being optimised is followed. Any other is copied, so that the user may reuse its memory.
        self._learnt = vector if isinstance(vector, Tensor) and vector.requires_grad else None
        self._take(vector)

    def refresh(self) -> None:
        if self._learnt is not None:
            self._take(self._learnt)

    def _take(self, vector: Any) -> None:
        self.vector = self.given = torch.as_tensor(vector).to("cpu", torch.float32, copy=True)
        values = self.vector.detach().numpy()
        if values.ndim != 1:
            raise InputError(f"A vector has one dimension, of the model's width; this one has shape {values.shape}.")
        if not np.isfinite(values).all():
            raise InputError(f"The vector holds {np.count_nonzero(~np.isfinite(values))} NaN or infinite values.")
        self.content = blake2b(values.tobytes(), digest_size=12).hexdigest()

    def _require_direction(self) -> None:
        if not self.vector.any():
            raise InputError("The vector is zero, so it has no direction.")


class Inject(_VectorIntervention):
    """Add a vector: as it is, or scaled so that its norm is `dose` times the layer's typical residual norm.

    A concept vector from another model or layer is refused unless `allow_foreign` is set.
    """

    def __init__(
        self,
        vector: Any,
        layer: int,
        start: Position = 0,
        stop: Position | None = None,
        *,
        dose: float | None = None,
        span: str | Span | None = None,
        allow_foreign: bool = False,
    ) -> None:
        self.dose = None if dose is None else _finite_dose(dose)
        super().__init__(vector, layer, start, stop, span=span, allow_foreign=allow_foreign)

    def _take(self, vector: Any) -> None:
        super()._take(vector)
        if self.dose is not None:
            self._require_direction()
            self.vector = self.vector / self.vector.norm()

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        return hidden + (self.vector * scale).to(hidden)


class Replace(_VectorIntervention):
    """Put a vector in place of the state.

    >>> Replace(state, layer=12, span="Paris")  # at the tokens of that word
    """

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        return self.vector.to(hidden).expand_as(hidden)


class ProjectOut(_VectorIntervention):
    """Remove the state's component along a vector.

    >>> ProjectOut(probe.direction(), probe.layer)  # at every token, generated ones too
    """

    def _take(self, vector: Any) -> None:
        super()._take(vector)
        self._require_direction()

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        unit = (self.vector / self.vector.norm()).to(hidden.device)
        wide = hidden.float()
        return (wide - (wide @ unit)[:, None] * unit).to(hidden.dtype)


class AddNoise(Intervention):
    """Add, at each position, a random direction of norm `dose` times the layer's typical residual norm.

    The direction depends on `seed`, the layer and the position alone.
    """

    def __init__(
        self,
        dose: float,
        layer: int,
        start: Position = 0,
        stop: Position | None = None,
        *,
        seed: int = 0,
        span: str | Span | None = None,
    ) -> None:
        super().__init__(layer, start, stop, span)
        self.dose = _finite_dose(dose)
        self.seed = seed
        self.content = f"seed {seed}"

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        streams = _streams(self.seed, self.layer, positions)
        noise = torch.from_numpy(np.stack([stream.standard_normal(hidden.shape[-1]) for stream in streams]))
        return hidden + (noise * scale / noise.norm(dim=-1, keepdim=True)).to(hidden)


class Dropout(Intervention):
    """Zero a share `rate` of each state's coordinates, and scale up the rest to keep its mean.

    Which ones depends on `seed`, the layer and the position alone.
    """

    def __init__(
        self,
        rate: float,
        layer: int,
        start: Position = 0,
        stop: Position | None = None,
        *,
        seed: int = 0,
        span: str | Span | None = None,
    ) -> None:
        super().__init__(layer, start, stop, span)
        if not 0 <= rate < 1:
            raise InputError(f"A dropout rate is at least 0 and below 1, not {rate}.")
        self.rate = float(rate)
        self.seed = seed
        self.content = f"rate {float(rate)} seed {seed}"

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        draws = np.stack([stream.random(hidden.shape[-1]) for stream in _streams(self.seed, self.layer, positions)])
        return hidden * torch.from_numpy((draws >= self.rate) / (1 - self.rate)).to(hidden)


def _streams(seed: int, layer: int, positions: Sequence[int]) -> list[np.random.Generator]:
    return [np.random.default_rng([seed % 2**64, layer, position]) for position in positions]


class Apply(Intervention):
    """Replace each position's state, a `[d_model]` tensor, by `function(state)`.

    Trials share states, so the function must give the same result whenever it is given the same state.
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        layer: int,
        start: Position = 0,
        stop: Position | None = None,
        *,
        span: str | Span | None = None,
    ) -> None:
        super().__init__(layer, start, stop, span)
        self.function = function
        self.content = _title(function)

    @property
    def code(self) -> object:
        return super().code or self.function

    @property
    def identity(self) -> Hashable:
        return _SameObject(id(self.function), self.function)

    def change(self, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        results = [self.function(state.clone()) for state in hidden]
        for result in results:
            if not isinstance(result, Tensor) or result.shape != hidden.shape[1:]:
                got = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
                raise InputError(f"{self.content} must return a tensor of shape {tuple(hidden.shape[1:])}, not {got}.")
        return torch.stack(results).to(hidden)


class Hook(Intervention):
    """A TransformerLens hook, as `run_with_hooks` takes it: a hook point's name or a filter, and `fn(tensor, hook)`.

    It is shown one whole sequence at a time, with a batch dimension of 1.
    """

    def __init__(self, name: str | Callable[[str], bool], fn: Callable[..., Any]) -> None:
        if not (isinstance(name, str) or callable(name)) or not callable(fn):
            raise InputError("A hook is Hook(name, fn), such as Hook('blocks.3.attn.hook_z', fn).")
        block = re.match(r"blocks\.(\d+)", name) if isinstance(name, str) else None
        super().__init__(int(block[1]) if block else 0, 0, None, None)
        self.name = name
        self.function = fn
        self.content = f"{name if isinstance(name, str) else _title(name)} {_title(fn)}"

    @property
    def sites(self) -> tuple[Site, ...]:
        return (Site(0, INPUT),)  # it may do anything, anywhere

    @property
    def code(self) -> object:
        return self.name, self.function

    @property
    def identity(self) -> Hashable:
        return self.name, _SameObject(id(self.function), self.function)

    def __repr__(self) -> str:
        return f"Hook({self.content})"


def _title(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


@dataclass(frozen=True)
class _SameObject:
    """Compares by address, and keeps the object alive so that the address is not reused."""

    address: int
    kept: object = field(compare=False)


def _finite_dose(dose: float) -> float:
    if not math.isfinite(dose):
        raise InputError(f"A dose must be a finite number, not {dose}.")
    return float(dose)
