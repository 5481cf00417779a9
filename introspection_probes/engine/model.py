"""A loaded model: its weights, its tokenizer, and the engine's state for it."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from numbers import Integral
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ..errors import InputError
from ..trials.trial import Trial
from .binding import Binder
from .bridge import build_bridge, check_bridge
from .budget import SMALLEST, Budget
from .hooked import WithHooks, as_hooks
from .identity import fingerprint, identity, watched
from .layouts import choose_layout, plain_rows
from .packed import Packed
from .patches import patches
from .plain import Plain
from .prompter import Prompter
from .rows import Layout, Row
from .stack import Stack, swapped
from .torch_settings import refuse_global_settings
from .user_hooks import refuse_user_hooks

# The engine sets attributes of a module while it runs, so all the wrappers of one module take turns.
_LOCKS: "WeakKeyDictionary[Any, RLock]" = WeakKeyDictionary()


class Model:
    """What `load` returns. `module` is the transformers model, which the engine leaves as it found it."""

    _layout: Packed | Plain
    why_not_packed: str | None
    _fingerprint: str | None
    _identity: dict[str, str] | None
    _norms: list[float] | None

    def __init__(
        self, module: Any, tokenizer: Any, name: str, revision: str | None = None, memory_gb: float | None = None
    ) -> None:
        self.module = module
        self.tokenizer = tokenizer
        self.name = name
        self.revision = revision
        self._lock = _LOCKS.setdefault(module, RLock())
        self._depth = 0
        self._placement = self._weights_seen = 0
        self._with_the_user = False  # whether the user's own code is running, within a block that keeps states
        self._watched: object = None
        with self._lock:
            refuse_global_settings()
            refuse_user_hooks(module)
            self.stack = Stack(module)
            self.budget = Budget.for_device(self.stack.device, memory_gb)
            self._choose_layout()
            self._start_afresh()

    def __repr__(self) -> str:
        layout = "packed" if self.packed else f"plain rows, because {self.why_not_packed}"
        return f"<Model {self.name}: {self.n_layers} layers of {self.d_model}, {self.dtype}, {self.device}, {layout}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, such as a twin or a worker's, has the weights and none of the engine's state."""
        return Model, (self.module, self.tokenizer, self.name, self.revision, self.budget.gigabytes)

    @property
    def n_layers(self) -> int:
        return len(self.stack.blocks)

    @property
    def d_model(self) -> int:
        return self.stack.d_model

    @property
    def dtype(self) -> str:
        return str(self.module.dtype).removeprefix("torch.")

    @property
    def device(self) -> torch.device:
        return self.stack.device

    @property
    def packed(self) -> bool:
        return self.why_not_packed is None

    @property
    def context(self) -> int | None:
        """The most tokens that the model can read, where it states a limit."""
        limits = (getattr(self.stack.config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
        return next((limit for limit in limits if limit and limit > 0), None)

    @property
    def capacity(self) -> int | None:
        """For how many tokens the engine can keep states from call to call, if it keeps any."""
        return self._layout.capacity if isinstance(self._layout, Packed) else None

    @cached_property
    def bridge(self) -> Any:
        """The TransformerLens view of the same weights."""
        with self._lock:
            return check_bridge(build_bridge(self.module, self.tokenizer, self.name), self.stack)

    @property
    def fingerprint(self) -> str:
        with self.in_use():
            if self._fingerprint is None:
                self._fingerprint = fingerprint(self.module.parameters())
            return self._fingerprint

    @property
    def identity(self) -> dict[str, str]:
        """A hash of each thing that decides the outputs: the weights, config, adapters, code and tokenizer."""
        with self.in_use():
            if self._identity is None:
                self._identity = identity(self.stack, self.tokenizer)
            return self._identity

    @property
    def origin(self) -> dict[str, Any]:
        """What stored tensors record of the model that they came from."""
        return {"model": self.name, "revision": self.revision, "fingerprint": self.fingerprint, "dtype": self.dtype}

    def tokens_of(self, trial: Trial) -> torch.Tensor:
        with self.in_use():
            return torch.tensor([self.prompter.encode(trial.prompt).tokens], device=self.device)

    def hooks_of(self, trial: Trial) -> list[tuple[Any, Callable[..., Any]]]:
        with self.in_use():
            return as_hooks(Binder(self).bind(trial, following=1).edits)

    def finite(self, hidden: torch.Tensor) -> torch.Tensor:
        if not hidden.isfinite().all():
            raise InputError(
                f"The residual stream overflowed or became NaN in {self.dtype}. "
                "Use a weaker intervention, or load the model in float32."
            )
        return hidden

    def residual_norm(self, layer: int) -> float:
        """The unit of a dose: the median norm of this layer's output on a fixed text, leaving out the first token."""
        with self.in_use(), torch.no_grad():
            if self._norms is None:
                text = files(__package__).joinpath("reference.txt").read_text("utf-8").strip()
                tokens = array("q", self.prompter.encode(text).tokens[: self.context])
                layers = range(self.n_layers)
                (batch,) = Plain(self.stack, self.budget).run([Row(tokens, (), range(1, len(tokens)))], layers)
                self._norms = [batch.fetch(n, batch.states).float().norm(dim=-1).median().item() for n in layers]
            return self._norms[self.layer(layer)]

    def layer(self, layer: Any) -> int:
        if not isinstance(layer, Integral) or not 0 <= int(layer) < self.n_layers:
            raise InputError(f"Layer {layer!r} is out of range: {self.name} has layers 0 to {self.n_layers - 1}.")
        return int(layer)

    def layers(self, layers: Iterable[int] | int | None) -> list[int]:
        """Checked layer numbers. None means all."""
        if layers is None:
            return list(range(self.n_layers))
        checked = [self.layer(layer) for layer in (layers if isinstance(layers, Iterable) else [layers])]
        if not checked:
            raise InputError("No layers were given. Pass None for all of them.")
        return checked

    def halve_budget(self) -> bool:
        """From now on, take half as much memory beside the weights. False if there is no less to take."""
        if self.budget.total < 2 * SMALLEST:
            return False
        self.budget.total //= 2
        if isinstance(self._layout, Packed):
            self._layout.resize(max(self._layout.capacity // 2, 1))
        return True

    @contextmanager
    def reuse(self) -> Iterator[None]:
        """Keep computed states from one call to the next, until the block ends or the model is changed.

        Torch does not count every edit, such as one through `.data`, so each call in the block reads the weights.
        """
        with self.in_use():
            self._with_the_user = True
            yield

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep computed states while only this package's code runs. Torch counts all of its edits."""
        with self._lock:
            refuse_global_settings()
            refuse_user_hooks(self.module, vars(self).get("bridge"))
            tensors = list(chain(self.module.parameters(), self.module.buffers()))
            weights = hash(tuple((id(t), 0 if t.is_inference() else t._version) for t in self.module.parameters()))
            placement = hash(tuple((t.device, t.dtype) for t in tensors))
            if placement != self._placement and isinstance(self._layout, Packed):
                self._layout.store.clear()
            with_the_user = self._with_the_user
            seen = watched(self.stack, self.tokenizer) if with_the_user else self._watched
            if not self._depth or (weights, placement, seen) != (self._weights_seen, self._placement, self._watched):
                self._start_afresh()
            self._weights_seen = weights
            self._placement = placement
            self._watched = seen
            self._with_the_user = False
            self._depth += 1
            try:
                yield
            except BaseException:
                self._layout.forget()  # it may have planned states that it never computed
                raise
            finally:
                self._depth -= 1
                self._with_the_user = with_the_user

    @contextmanager
    def executing(self, grad: bool = False) -> Iterator[Layout]:
        """The layout to run rows on. States that carry gradients get a store of their own."""
        with self.in_use(), torch.inference_mode(False), torch.set_grad_enabled(grad):
            layout = self._layout
            if grad and isinstance(layout, Packed):
                layout = Packed(self.stack, self.budget, layout.capacity)
            yield WithHooks(layout, cache(lambda: check_bridge(self.bridge, self.stack)), self.stack.top)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """For gradients of states alone. Products with weights that need none keep less, and take a faster kernel."""
        with self.in_use():
            learning = [weight for weight in self.module.parameters() if weight.requires_grad]
            try:
                for weight in learning:
                    weight.requires_grad_(False)
                yield
            finally:
                for weight in learning:
                    weight.requires_grad_(True)

    @contextmanager
    def unpacked(self) -> Iterator[None]:
        """Run on plain rows for a while. The same trials then round differently, which shows the noise floor."""
        with self.in_use():
            usual = self._layout
            self._layout = plain_rows(self.stack, self.budget)
            try:
                yield
            finally:
                self._layout = usual
                usual.forget()

    @contextmanager
    def showing_attention(self) -> Iterator[None]:
        """Run on plain rows with the model's own eager attention, which alone gives out its patterns."""
        with self.unpacked(), swapped([(c, "_attn_implementation_internal", "eager") for c in self.stack.configs]):
            yield

    def _choose_layout(self) -> None:
        self._layout, self.why_not_packed = choose_layout(self.stack, self.budget)
        self._patches = patches(self.module)

    def _start_afresh(self) -> None:
        self._layout.forget()
        self.stack.survey()
        if patches(self.module) != self._patches:  # the layout was shown right for other code
            self._choose_layout()
        self.prompter = Prompter(self.tokenizer)
        self._fingerprint = self._identity = self._norms = None
