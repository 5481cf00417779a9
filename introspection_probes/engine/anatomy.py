"""Where a block's sites lie among its modules. They are found by watching a forward pass, and checked by their sum."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from einops import einsum, rearrange
from torch import Tensor, nn

from ..trials.sites import ATTENTION_IN, ATTENTION_OUT, HEADS, INPUT, MLP_IN, MLP_OUT, OUTPUT, PATTERN, Tap
from .kernels import close, is_linear
from .placement import is_offloaded

Forward = Callable[..., Any]
Wrapper = tuple[nn.Module, Callable[..., Any]]  # the function takes the module's forward, and then its arguments
_PROJECTIONS = ("o_proj", "c_proj", "dense", "out_proj")
_MLPS = ("mlp", "feed_forward", "ffn", "fc1")


@dataclass(frozen=True)
class Call:
    """What a module took and gave. The copies are safe from later changes in place."""

    took: Tensor
    gave: Tensor
    input: Tensor
    output: Tensor


def watching(calls: dict[nn.Module, Call], module: nn.Module, forward: Forward, /, *args: Any, **kwargs: Any) -> Any:
    took = args[0] if args else kwargs.get("hidden_states")
    before = took.clone() if isinstance(took, Tensor) else None
    result = forward(*args, **kwargs)
    gave = result[0] if isinstance(result, tuple | list) else result
    if isinstance(took, Tensor) and isinstance(gave, Tensor) and before is not None and before.ndim > 1 < gave.ndim:
        calls[module] = Call(took, gave, before.flatten(0, -2), gave.clone().flatten(0, -2))
    return result


class Anatomy:
    """One block's sites. `kinds` lists those that it has."""

    def __init__(self, block: nn.Module, calls: Mapping[nn.Module, Call], config: Any) -> None:
        self.kinds = {INPUT, OUTPUT}
        self.heads: int = getattr(config, "num_attention_heads", 0)
        self.scale: float = getattr(config, "residual_multiplier", 1.0)
        self.parallel = False  # whether the MLP reads the stream without this block's attention
        self._modules: dict[str, nn.Module] = {}
        self._norms: dict[str, nn.Module | None] = {}
        children = {name: child for name, child in block.named_children() if child in calls}
        norms = [child for child in children.values() if "Norm" in type(child).__name__]
        attention = next((child for child in children.values() if "Attention" in type(child).__name__), None)
        mlp = next((children[name] for name in _MLPS if name in children), None)
        inner = attention.named_modules() if attention else ()
        projection = next((m for name, m in inner if name.split(".")[-1] in _PROJECTIONS and m in calls), None)

        def norm_before(module: nn.Module) -> nn.Module | None:
            return next((norm for norm in norms if calls[norm].gave is calls[module].took), None)

        def norm_after(module: nn.Module) -> nn.Module | None:
            unused = [norm for norm in norms if mlp is None or norm is not norm_before(mlp)]
            return next((norm for norm in unused if calls[norm].took is calls[module].gave), None)

        def adds(state: Tensor, writer: nn.Module, total: Tensor) -> bool:
            written = calls[writer].output
            return written.shape == state.shape and close(state + self.scale * written, total, total.dtype)

        before = calls[block].input
        after = calls[block].output
        if attention and projection:
            self.kinds |= {HEADS, PATTERN}
            self._modules = {HEADS: projection, PATTERN: attention, ATTENTION_IN: attention}
            self._modules[ATTENTION_OUT] = norm_after(attention) or projection
            self._norms[ATTENTION_IN] = norm_before(attention)
            self._z = calls[projection].input[:1]  # for its width, dtype and device, which packed weights do not show
            middle = before + self.scale * calls[self._modules[ATTENTION_OUT]].output
        if mlp is None:
            return
        self._modules[MLP_IN] = mlp
        self._norms[MLP_IN] = norm_before(mlp)
        read = calls[self._norms[MLP_IN] or mlp].input
        # Some MLPs add the stream themselves, and some are no module of their own: their last layer writes.
        last = [m for name, m in block.named_modules() if is_linear(getattr(m, "base_layer", None) or m) and m in calls]
        writers = [norm_after(mlp) or mlp, *sorted(last, key=list(calls).index)[-1:]]
        base = middle if HEADS in self.kinds else read
        if writer := next((each for each in writers if adds(base, each, after)), None):
            self._modules[MLP_OUT] = writer
            self.kinds |= {MLP_OUT, ATTENTION_OUT} if HEADS in self.kinds else {MLP_OUT}
        if ATTENTION_OUT in self.kinds:
            self.parallel = torch.equal(read, before)
            attends = calls[self._norms[ATTENTION_IN] or self._modules[ATTENTION_IN]].input
            divisible = self._after_heads is None or "RMS" in type(self._after_heads).__name__
            if torch.equal(attends, before) and (self.parallel or close(read, middle, read.dtype)) and divisible:
                self.kinds |= {ATTENTION_IN, MLP_IN}

    def wrappers(self, kind: str, tap: Tap) -> Iterator[Wrapper]:
        module = self._modules[kind]
        if kind == PATTERN:
            yield module, partial(_at_pattern, tap)
        elif kind == HEADS:
            yield module, partial(_at_input, lambda z: on_tokens(tap, z, (self.heads, -1)))
        elif kind in (ATTENTION_OUT, MLP_OUT):
            scaled = tap if self.scale == 1 else lambda state: tap(state * self.scale) / self.scale
            yield module, partial(_at_output, partial(on_tokens, scaled))
        elif (norm := self._norms[kind]) is None:
            yield module, partial(_at_input, partial(on_tokens, tap))
        else:
            # Attention and the MLP may share one norm, so each has it run again on its own copy of the stream.
            streams: list[Tensor] = []
            normalise = norm.forward

            def keep(stream: Tensor) -> Tensor:
                streams.append(stream)
                return stream

            yield norm, partial(_at_input, keep)
            yield module, partial(_at_input, lambda _: normalise(on_tokens(tap, streams.pop())))

    def head_writer(self) -> Callable[[Tensor, Tensor | None], Tensor]:
        """Turns `z` into what each head adds to the stream, `[head, position, d_model]`, less what another `z` adds.

        Where the heads' sum is normalised before it is added, each gets its share of the result.
        """
        projection = self._modules[HEADS]
        norm = self._after_heads
        with torch.no_grad():
            bias = projection(torch.zeros_like(self._z))
            is_plain = type(projection).__name__ in ("Linear", "Conv1D") and is_linear(projection)
            if is_plain and not is_offloaded(projection):
                weight = projection.get_parameter("weight").detach()
                matrix = weight.T if isinstance(projection, nn.Linear) else weight
            else:  # an adapter, or a layer that is quantised or offloaded
                matrix = projection(torch.eye(self._z.shape[-1]).to(self._z)) - bias
        weights = rearrange(matrix, "(head inner) model -> head inner model", head=self.heads)

        def write(z: Tensor) -> Tensor:
            heads = einsum(z.to(weights), weights, "position head inner, head inner model -> head position model")
            if norm is None:
                return heads.float() if self.scale == 1 else self.scale * heads.float()
            total = heads.sum(dim=0) + bias
            gain = norm(torch.ones_like(bias))
            shrink = norm(total).float().norm(dim=-1) / (total * gain).float().norm(dim=-1).clamp(min=1e-30)
            return self.scale * heads.float() * gain * shrink[:, None]

        def written(z: Tensor, less: Tensor | None) -> Tensor:
            if less is None:
                return write(z)
            return write(z - less.to(z)) if norm is None else write(z) - write(less)

        return written

    @property
    def _after_heads(self) -> nn.Module | None:
        writer = self._modules[ATTENTION_OUT]
        return None if writer is self._modules[HEADS] else writer


def on_tokens(tap: Tap, states: Tensor, split: tuple[int, ...] = (-1,)) -> Tensor:
    return tap(states.flatten(0, -2).unflatten(1, split)).reshape(states.shape)


def _at_input(change: Tap, forward: Forward, /, *args: Any, **kwargs: Any) -> Any:
    if args:
        return forward(change(args[0]), *args[1:], **kwargs)
    return forward(**kwargs | {"hidden_states": change(kwargs["hidden_states"])})


def _at_output(change: Tap, forward: Forward, /, *args: Any, **kwargs: Any) -> Any:
    result = forward(*args, **kwargs)
    return change(result) if isinstance(result, Tensor) else (change(result[0]), *result[1:])


def _at_pattern(tap: Tap, forward: Forward, /, *args: Any, **kwargs: Any) -> Any:
    result = forward(*args, **kwargs)
    if isinstance(result[1], Tensor):
        tap(rearrange(result[1], "row head query key -> (row query) head key"))
    return result
