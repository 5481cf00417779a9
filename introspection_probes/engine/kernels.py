"""Matrix products: the faster of torch's CPU kernels, the unembedding in float32, and what rounding allows."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# On x86, torch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD processors.
USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
# By default oneDNN keeps a kernel for each of 1,024 shapes, about 0.7 GB, and packed passes rarely repeat a shape.
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
_SMALLEST_WEIGHT = 2**16  # below this, setting up a oneDNN kernel costs more than it saves
_VOCABULARY_SLICE = 8192
_WIDENED_WEIGHTS = 2**22  # at a time, so that they stay in the processor's cache
_FEWEST_ROWS_TO_WIDEN = 8


def keep_freed_memory() -> None:
    """Have glibc reuse a block's temporaries, and not map and fault them in anew each time.

    It does so for blocks up to the size of the largest one freed so far, at most 32 MiB (mallopt(3), M_MMAP_THRESHOLD).
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    tracked = torch.is_grad_enabled()
    learns = tracked and (weight.requires_grad or (bias is not None and bias.requires_grad))
    if learns or not (_suits_onednn(weight) and inputs.dtype == weight.dtype and inputs.numel()):
        return nn.functional.linear(inputs, weight, bias)
    return (_FrozenLinear.apply if tracked and inputs.requires_grad else _product)(inputs, weight, bias)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.dtype == torch.float32:
        return onednn(inputs, weight, bias)
    if inputs.shape[:-1].numel() < _FEWEST_ROWS_TO_WIDEN:
        return nn.functional.linear(inputs, weight, bias)
    # Torch's own 16-bit product also sums in float32 and rounds once, so only the order of the sums differs.
    wide = inputs.float()
    rows = max(_WIDENED_WEIGHTS // weight.shape[1], 1)
    output = torch.cat([onednn(wide, part.float(), None) for part in weight.split(rows)], dim=-1)
    return (output if bias is None else output + bias).to(inputs.dtype)


def onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _FrozenLinear(torch.autograd.Function):
    """oneDNN's product has no derivative of its own. Through a frozen weight, that is one more such product."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return linear(gradients[0], context.saved_tensors[0].T, None), None, None


def is_linear(module: nn.Module) -> bool:
    """GPT-2's linear layers are of a class of their own, with the weight transposed."""
    name = f"{type(module).__module__}.{type(module).__name__}"
    return isinstance(module, nn.Linear) or name == "transformers.pytorch_utils.Conv1D"


def fast_forward(module: nn.Module) -> Callable[[Tensor], Tensor] | None:
    """A faster forward for an ordinary linear layer, where there is one."""
    transposed = is_linear(module) and not isinstance(module, nn.Linear)
    if not (transposed or type(module) is nn.Linear) or "forward" in vars(module):
        return None
    weight = module._parameters.get("weight")
    if weight is None or not _suits_onednn(weight):
        return None

    def forward(inputs: Tensor) -> Tensor:
        # Looked up at each call: some adapters put a weight of their own in its place while they run.
        layer: Any = module
        return linear(inputs, layer.weight.T if transposed else layer.weight, layer.bias)

    return forward


def unembed_in_float32(head: nn.Module | None, tokens: list[int] | None = None) -> Callable[[Tensor], Tensor] | None:
    """A forward for the output layer that keeps logits from being rounded: bfloat16 has steps of 0.125 above 16.

    With `tokens`, it gives their logits alone.
    """
    if type(head) is not nn.Linear or type(head.weight) is not nn.Parameter or head.weight.is_meta:
        return None

    def forward(hidden: Tensor) -> Tensor:
        hidden = hidden.to(head.weight.device, torch.float32)
        wanted = slice(None) if tokens is None else tokens
        matrix = head.weight[wanted]
        # Widened a slice at a time: a float32 copy of the whole matrix can take gigabytes.
        slices = [matrix] if matrix.dtype == torch.float32 else matrix.split(_VOCABULARY_SLICE)
        parts = [linear(hidden, weight.float(), None) for weight in slices]
        logits = torch.cat(parts, dim=-1) if len(parts) > 1 else parts[0]
        return logits if head.bias is None else logits + head.bias[wanted].float()

    return forward


def close(actual: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """Whether every row agrees, up to the rounding that computing in `dtype` brings."""
    tolerance = 5e-4 if dtype.itemsize >= 4 else 12 * torch.finfo(dtype).eps
    actual, expected = (tensor.float().cpu().nan_to_num(torch.nan, neginf=0) for tensor in (actual, expected))
    return bool(((actual - expected).norm(dim=-1) <= tolerance * expected.norm(dim=-1)).all())


def takes_onednn(tensor: Tensor) -> bool:
    return _in_reach_of_onednn(tensor) and tensor.dtype == torch.float32


def is_quicker_widened(tensor: Tensor) -> bool:
    """A processor with no instructions for a 16-bit type multiplies it seven times as slowly as float32."""
    return _in_reach_of_onednn(tensor) and tensor.dtype in _emulated_dtypes()


@cache
def _emulated_dtypes() -> set[torch.dtype]:
    native = {
        torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        torch.float16: torch.ops.mkldnn._is_mkldnn_fp16_supported(),
    }
    return {dtype for dtype, supported in native.items() if not supported}


def _in_reach_of_onednn(tensor: Tensor) -> bool:
    plain = type(tensor) in (nn.Parameter, Tensor)
    return bool(USE_ONEDNN and tensor.is_cpu and plain and torch.backends.mkldnn.enabled)


def _suits_onednn(weight: Tensor) -> bool:
    return (takes_onednn(weight) or is_quicker_widened(weight)) and weight.numel() >= _SMALLEST_WEIGHT
