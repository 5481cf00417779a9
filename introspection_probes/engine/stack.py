"""The executor: runs a range of a model's own blocks, through the model's own forward."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, first_line
from ..trials.sites import INPUT, OUTPUT, Site, Tap
from .anatomy import Anatomy, Call, on_tokens, watching
from .kernels import close, fast_forward, keep_freed_memory, unembed_in_float32
from .wrappers import refuse_adapters

Swap = tuple[object, str, object]
_ABSENT = object()


class _Done(Exception):
    """Leaves the forward pass after the last block that is needed."""


@contextmanager
def swapped(swaps: list[Swap]) -> Iterator[None]:
    """Set attributes for one forward pass. Whatever ends it, the user's model is left as it was."""
    before = [(vars(owner), name, vars(owner).get(name, _ABSENT)) for owner, name, _ in swaps]
    try:
        for owner, name, value in swaps:
            vars(owner)[name] = value
        yield
    finally:
        for attributes, name, value in before:
            if value is _ABSENT:
                attributes.pop(name, None)
            else:
                attributes[name] = value


class Stack:
    """A decoder as a stack of blocks, with embeddings below and an unembedding above."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.config = module.config.get_text_config(decoder=True)
        self.blocks = _find_blocks(module, self.config)
        self.top = len(self.blocks) - 1
        self.rotary_switches = _rotary_switches(self.config)
        self.current_block = 0
        self._extras: dict[int, Any] = {}
        self._build: tuple[Any, ...] = ()
        self._anatomy: list[Anatomy] = []
        self._unembeds_some = False
        keep_freed_memory()
        self.survey()
        self._learn_outputs()

    @property
    def device(self) -> torch.device:
        """Where tokens go in. With a device map, later blocks may be elsewhere."""
        device = self.module.get_input_embeddings().weight.device
        return torch.device("cpu") if device.type == "meta" else device

    def survey(self) -> None:
        """Look at the modules afresh: the user may have added adapters, or switched to training."""
        modules = list(self.module.modules())
        if not set(self.blocks) <= set(modules):
            raise InputError("The model's blocks were replaced or removed after loading. Load it again.")
        refuse_adapters(getattr(self.module, "peft_config", {}).values())
        build = (modules, self.module.dtype, self.device)
        if build != self._build:
            self._build = build
            self._anatomy = []
        self.configs = list({id(m.config): m.config for m in modules if "config" in vars(m)}.values())
        self._evaluation: list[Swap] = [(m, "training", False) for m in modules if m.training]
        for config in self.configs:  # a config saved in training may ask for other outputs
            usual = {"output_router_logits": False, "return_dict": True}.items()
            self._evaluation += [(config, key, value) for key, value in usual if vars(config).get(key, value) != value]
        self._kernels = [{m: fast for m in block.modules() if (fast := fast_forward(m))} for block in self.blocks]

    @property
    def anatomy(self) -> list[Anatomy]:
        if not self._anatomy:
            calls: dict[nn.Module, Call] = {}
            inside = [module for block in self.blocks for module in block.modules()]
            watches: list[Swap] = [(m, "forward", partial(watching, calls, m, m.forward)) for m in inside]
            with torch.no_grad(), swapped([*self._evaluation, *watches]):
                self.module(input_ids=torch.tensor([[3, 4, 5]], device=self.device), use_cache=False)
            self._anatomy = [Anatomy(block, calls, self.config) for block in self.blocks]
        return self._anatomy

    def require(self, sites: Iterable[Site]) -> None:
        for site in sites:
            if site.kind not in (INPUT, OUTPUT) and site.kind not in self.anatomy[site.layer].kinds:
                having = [layer for layer, block in enumerate(self.anatomy) if site.kind in block.kinds]
                raise InputError(
                    f"{type(self.module).__name__} has no {site}: the block is not built of attention heads and an "
                    "MLP that each add to the residual stream. "
                    + (f"Layers {having} have it." if having else "Its blocks' outputs can still be used.")
                )

    def run(
        self,
        tokens: Tensor,
        blocks: range,
        after: Callable[[int, Tensor], Tensor],
        hidden: Tensor | None = None,
        swaps: list[Swap] | None = None,
        finish: bool = False,
        taps: Mapping[Site, Tap] | None = None,
        **inputs: Any,
    ) -> Any:
        """Run `blocks` on `hidden`, or on the embedded tokens. `after(layer, output)` may read or change each output.

        The model's forward still prepares each block's other arguments; the blocks outside the range are passed over.
        With `finish`, the forward goes on to its end and its result is returned. `taps` act at sites on the way.
        """
        tapped = taps or {}

        def passing(layer: int, kind: str, state: Tensor) -> Tensor:
            return on_tokens(tap, state) if (tap := tapped.get(Site(layer, kind))) else state

        def gate(layer: int, forward: Callable[..., Any], state: Tensor, /, *args: Any, **kwargs: Any) -> Any:
            if layer not in blocks:
                return self._as_output(layer, state if hidden is None or layer < self.top else hidden.to(state.device))
            if layer == blocks.start and hidden is not None:
                state = hidden.to(state.device)
            self.current_block = layer
            output = forward(passing(layer, INPUT, state), *args, **kwargs)
            state = after(layer, passing(layer, OUTPUT, output if isinstance(output, Tensor) else output[0]))
            if layer == blocks[-1] and not finish:
                raise _Done
            self._extras[layer] = None if isinstance(output, Tensor) else type(output)([None] * (len(output) - 1))
            return state if isinstance(output, Tensor) else type(output)([state, *output[1:]])

        def enter(layer: int, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return gate(layer, forward, *(args or [kwargs.pop("hidden_states")]), **kwargs)

        gates: list[Swap] = [(b, "forward", partial(enter, layer, b.forward)) for layer, b in enumerate(self.blocks)]
        forwards: dict[nn.Module, Any] = {m: fast for layer in blocks for m, fast in self._kernels[layer].items()}
        for site, tap in tapped.items():
            if site.kind not in (INPUT, OUTPUT):
                for module, wrapper in self.anatomy[site.layer].wrappers(site.kind, tap):
                    forwards[module] = partial(wrapper, forwards.get(module, module.forward))
        inside: list[Swap] = [(module, "forward", forward) for module, forward in forwards.items()]
        tokens = tokens.to(self.device)
        inputs = {"use_cache": False, "output_hidden_states": False, "output_attentions": False, **inputs}
        with swapped([*self._evaluation, *gates, *inside, *(swaps or [])]), suppress(_Done):
            return self.module(input_ids=tokens, **inputs)

    def unembed(self, hidden: Tensor, only: list[int] | None = None) -> Tensor:
        """Float32 logits `[state, vocabulary]` of top-layer states, with the model's own final norm and scaling.

        `only` lists the tokens whose logits are wanted.
        """
        head = self.module.get_output_embeddings()
        if only and self._unembeds_some and (narrow := unembed_in_float32(head, only)):
            return self._logits(hidden, narrow)
        logits = self._logits(hidden, unembed_in_float32(head))
        return logits[:, only] if only else logits

    def _logits(self, hidden: Tensor, forward: Callable[[Tensor], Tensor] | None) -> Tensor:
        """With `forward` in the place of the output layer's own, if one is given."""
        # One token per row, so that no position lies beyond the context.
        tokens = torch.zeros(len(hidden), 1, dtype=torch.long)
        swaps: list[Swap] = [(self.module.get_output_embeddings(), "forward", forward)] if forward else []
        output = self.run(tokens, range(0), lambda _, state: state, hidden[:, None], swaps, finish=True)
        return output.logits[:, 0].float()

    def _as_output(self, layer: int, state: Tensor) -> Any:
        extras = self._extras[layer]
        return state if extras is None else type(extras)([state, *extras])

    def _learn_outputs(self) -> None:
        """One pass shows what the blocks return, and that the logits follow from the top block's output alone."""
        outputs: list[Tensor] = []

        def keep(layer: int, state: Tensor) -> Tensor:
            outputs.append(state)
            return state

        name = type(self.module).__name__
        with torch.no_grad():
            tokens = torch.tensor([[3, 4, 5], [3, 6, 7]])
            logits, other = self.run(tokens, range(self.top + 1), keep, finish=True).logits.float()
            if [state.shape[:-1] for state in outputs] != [tokens.shape] * len(self.blocks):
                raise InputError(f"{name} does not pass a single residual stream once through its blocks.")
            try:
                rebuilt = self.unembed(outputs[-1][0])
            except Exception as error:
                raise InputError(f"{name} cannot unembed a state on its own: {first_line(error)}") from error
        if not close(rebuilt, logits, outputs[-1].dtype):
            raise InputError(f"{name}'s logits are not finite, or do not follow from its last block's output.")
        if not close(other[0], logits[0], outputs[-1].dtype):
            raise InputError(f"{name} is not a decoder: its tokens see those that come after them.")
        self.d_model = outputs[-1].shape[-1]
        self.vocabulary = logits.shape[-1]
        # A forward that biases or masks logits by token id needs all of them.
        with torch.no_grad(), suppress(RuntimeError, IndexError):
            if narrow := unembed_in_float32(self.module.get_output_embeddings(), [7, 3, 5]):
                some = self._logits(outputs[-1][0], narrow)
                self._unembeds_some = close(some, rebuilt[:, [7, 3, 5]], outputs[-1].dtype)


def _rotary_switches(config: Any) -> set[int]:
    """The lengths beyond which the model changes its rotary frequencies, for the earlier positions too."""
    parameters = getattr(config, "rope_parameters", None) or {}
    kinds = [parameters, *(value for value in parameters.values() if isinstance(value, dict))]
    return {
        kind.get("original_max_position_embeddings", config.max_position_embeddings)
        for kind in kinds
        if kind.get("rope_type") in ("dynamic", "longrope")
    }


def _find_blocks(module: Any, config: Any) -> list[nn.Module]:
    """The text decoder's blocks: its largest list of modules. An image or audio tower beside it is left out."""
    depth = getattr(config, "decoder_layers", None) or getattr(config, "num_hidden_layers", None)
    for root in (module.get_decoder(), module):
        lists = [m for m in root.modules() if isinstance(m, nn.ModuleList) and len(m)]
        if lists:
            largest = max(lists, key=lambda blocks: sum(p.numel() for p in blocks.parameters()))
            return list(largest)[:depth]
    raise InputError(f"{type(module).__name__} has no list of blocks, so it has no layers to read or change.")
