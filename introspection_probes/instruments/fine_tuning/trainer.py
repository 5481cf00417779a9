"""Fine-tuning a LoRA adapter on trials. The engine runs them, so what they share is computed once, both ways."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ...engine.adapters import base_name
from ...engine.kernels import is_linear
from ...engine.model import Model
from ...engine.placement import is_offloaded
from ...engine.readouts import own_answers
from ...errors import InputError
from ...trials.trial import Trial

BETAS = (0.8, 0.98)  # with more momentum, the bias toward yes swings from step to step
_LARGEST_GRADIENT = 1.0
_OWN_TOKENS = 16  # about how many of an example's tokens no other example shares


@dataclass(frozen=True, eq=False)
class Example:
    """A trial, and the probability that each answer should get.

    `paired` are examples of the same step with the same answers, each with the weight of the gap between the two.
    """

    trial: Trial
    targets: Mapping[str, float]
    labels: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 1.0
    paired: Mapping["Example", float] = field(default_factory=dict)


def answer_logprobs(model: Model, examples: Sequence[Example], grad: bool = False) -> tuple[Tensor, ...]:
    answers = [list(example.targets) for example in examples]
    return own_answers(model, [example.trial for example in examples], answers, grad).split(list(map(len, answers)))


def loss(examples: Sequence[Example], logprobs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The weighted sum, and each example's own part: KL(target || model), in which any other answer is an error.

    An injection changes an answer far less than the wording does, so its gradient drowns. In the gap between the
    log-odds of a pair, what they share cancels. That gap gets a KL of its own, from the gap between their targets.
    """
    said = dict(zip(examples, logprobs, strict=True))
    wanted = {example: torch.tensor(list(example.targets.values())).log() for example in examples}
    own = torch.stack([_divergence(wanted[example], said[example]) for example in examples])
    gaps = sum(
        weight * _gap_divergence(wanted[example] - wanted[other], said[example] - said[other])
        for example in examples
        for other, weight in example.paired.items()
    )
    return own @ own.new_tensor([example.weight for example in examples]) + gaps, own


def _divergence(wanted: Tensor, said: Tensor) -> Tensor:
    return wanted.exp() @ (wanted - said)


def _gap_divergence(wanted: Tensor, said: Tensor) -> Tensor:
    """Taken in both directions, so that among several answers, one that should lose counts as one that should gain."""
    there = _divergence(wanted.log_softmax(0), said.log_softmax(0))
    back = _divergence((-wanted).log_softmax(0), (-said).log_softmax(0))
    return (there + back) / 2


def _parts(examples: Sequence[Example], size: int) -> Iterator[Sequence[Example]]:
    """A backward pass needs all its activations at once, so a large step is taken in parts. Pairs stay together."""
    place = {example: number for number, example in enumerate(examples)}
    pairs = [sorted((place[example], place[other])) for example in examples for other in example.paired]
    tied = {between for first, last in pairs for between in range(first + 1, last + 1)}
    start = 0
    for stop in range(1, len(examples) + 1):
        if stop == len(examples) or (stop - start >= size and stop not in tied):
            yield examples[start:stop]
            start = stop


def check_trainable(model: Model) -> None:
    if getattr(model.module, "peft_config", None):
        raise InputError(f"{model.name} already has an adapter. Train from its base model, or merge and save it first.")
    if is_offloaded(model.module):
        raise InputError(f"Part of {model.name} is offloaded. Training needs all of its weights in memory.")


def _frozen_copy(module: Any) -> Any:
    """New modules on the same memory, with weights that do not learn."""
    # A quantised weight never learns, and its class holds its scales, so it is shared as it is.
    shared: dict[int, Any] = {
        id(weight): nn.Parameter(weight.detach(), False) if weight.requires_grad else weight
        for weight in module.parameters()
    }
    # An 8-bit layer of bitsandbytes also holds its weight in a state of its own.
    shared |= {id(layer.state): layer.state for layer in module.modules() if type(layer).__name__ == "Linear8bitLt"}
    return copy.deepcopy(module, shared)


class Trainer:
    """A model with a new adapter on every linear layer above block `above`. The model that it is given stays as it is.

    Blocks up to `above` hold nothing that learns: they need no backward pass, and their concept vectors stay true.
    """

    def __init__(self, base: Model, above: int, rank: int, seed: int) -> None:
        from peft import LoraConfig, get_peft_model

        check_trainable(base)
        other = _frozen_copy(base.module)
        upper = {module for block in base.stack.blocks[above + 1 :] for module in block.modules()}
        targets = {
            name: module for name, module in base.module.named_modules() if module in upper and is_linear(module)
        }
        config = LoraConfig(
            task_type="CAUSAL_LM",
            r=rank,
            lora_alpha=2 * rank,
            target_modules=list(targets),
            fan_in_fan_out=not any(isinstance(module, nn.Linear) for module in targets.values()),
        )
        other.name_or_path = base.module.name_or_path and base_name(base)
        with torch.random.fork_rng(devices=[]):  # peft draws the first weights on the CPU
            torch.default_generator.manual_seed(seed % 2**63)
            self.peft = get_peft_model(other, config, revision=base.revision)
        self.model = Model(other, base.tokenizer, base.name, base.revision, base.budget.gigabytes)
        self.weights = {name: weight for name, weight in other.named_parameters() if weight.requires_grad}
        self._optimiser = torch.optim.Adam(self.weights.values(), betas=BETAS, fused=True)

    def step(self, examples: Sequence[Example], rate: float) -> tuple[float, list[float]]:
        """One update. Gives the loss per unit of weight before it, and each example's own part."""
        total = sum(example.weight for example in examples)
        whole = 0.0
        each = []
        for part in _parts(examples, self.model.budget.tokens_per_pass(self.model.d_model) // _OWN_TOKENS):
            with torch.enable_grad():
                summed, own = loss(part, answer_logprobs(self.model, part, grad=True))
                (summed / total).backward()
            whole += summed.item() / total
            each += own.tolist()
        if not nn.utils.clip_grad_norm_(self.weights.values(), _LARGEST_GRADIENT, foreach=True).isfinite():
            raise InputError("The gradient overflowed. Train in float32, or with a lower learning_rate.")
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        return whole, each

    def state(self) -> dict[str, Tensor]:
        """All that a later step depends on."""
        return {
            f"{name}/{part}": tensor.detach().cpu()
            for name, weight in self.weights.items()
            for part, tensor in {"weight": weight, **self._optimiser.state[weight]}.items()
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = {name: {} for name in self.weights}
        for key, tensor in state.items():
            name, part = key.split("/")
            parts[name][part] = tensor
        with torch.no_grad():
            for name, weight in self.weights.items():
                weight.copy_(parts[name].pop("weight"))
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": dict(enumerate(parts.values()))})

    def save(self, folder: Path) -> None:
        self.peft.save_pretrained(folder, save_embedding_layers=False)
