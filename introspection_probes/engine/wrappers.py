"""The engine runs the transformers model inside peft's and torch's wrappers, so no result may depend on a wrapper."""

from collections.abc import Iterable
from typing import Any

import torch

from ..errors import InputError
from .kernels import close

_VIRTUAL_TOKENS = "adds virtual tokens before the prompt"
# The kinds of adapter that act outside the model's own layers, beside those that learn a prompt.
_OUTSIDE_THE_LAYERS = {
    "XLORA": "runs the model twice, to choose how its experts are mixed",
    "POLY": "needs a task's id with each prompt",
    "SHADOW": "runs a second network beside the model's blocks",
}
_CURE = "Use an adapter that changes the layers themselves, such as LoRA, DoRA or IA3, or load the base model."


def refuse_adapters(configs: Iterable[Any]) -> None:
    """Refuse the kinds of peft adapter that the engine would leave out, or apply in the wrong places."""
    for config in configs:
        kind = config.peft_type.value
        cause = _VIRTUAL_TOKENS if config.is_prompt_learning else _OUTSIDE_THE_LAYERS.get(kind)
        if getattr(config, "alora_invocation_tokens", None):
            kind = "aLoRA"
            cause = "acts only after its invocation tokens, which peft looks for outside the model"
        if cause:
            raise InputError(f"An adapter of the kind {kind} {cause}, and the engine cannot follow that. {_CURE}")


def unwrap(wrapper: Any) -> Any:
    """The transformers model inside. Adapter layers stay in place."""
    module = getattr(wrapper, "_orig_mod", wrapper)  # torch.compile's
    if type(module).__module__.startswith("peft."):
        refuse_adapters(module.peft_config.values())
        inner = unwrap(module.base_model if "base_model" in module._modules else module.model)
        _require_same_logits(module, inner)
        return inner
    if not hasattr(module, "generate") or not hasattr(module, "config") or module.config.is_encoder_decoder:
        raise InputError(f"Expected a decoder with a language-model head, not {type(module).__name__}.")
    return module


@torch.no_grad()
def _require_same_logits(wrapper: Any, inner: Any) -> None:
    """Peft keeps gaining kinds of adapter. One that we do not know must not be left out in silence."""
    training = [module for module in wrapper.modules() if module.training]
    tokens = torch.tensor([[3, 4, 5]], device=inner.device)
    try:
        wrapper.eval()
        whole, ours = (each(input_ids=tokens, use_cache=False).logits for each in (wrapper, inner))
    finally:
        for module in training:
            module.training = True
    if whole.shape != ours.shape or not close(ours, whole, inner.dtype):
        raise InputError(f"This adapter acts outside the model's layers, or draws random numbers as it runs. {_CURE}")
