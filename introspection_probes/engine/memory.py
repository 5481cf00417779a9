"""Running out of memory: the engine halves what it takes, and tries again."""

import gc
import logging
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

import torch

from ..errors import InputError, first_line
from .model import Model

ReadOut = TypeVar("ReadOut", bound=Callable[..., Any])
_LOG = logging.getLogger(__name__)
# Only on CUDA does torch raise an error of its own kind. These are its words on a CPU, on MPS and from oneDNN.
_SIGNS = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc", "could not create a primitive")


def is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error) for sign in _SIGNS)


def shrinking(read_out: ReadOut) -> ReadOut:
    """For a function of a model and its trials that can simply be called again."""

    @wraps(read_out)
    def patiently(model: Model, *arguments: Any, **options: Any) -> Any:
        arguments = tuple(map(_kept, arguments))
        options = {name: _kept(each) for name, each in options.items()}
        while True:
            try:
                return read_out(model, *arguments, **options)
            except (MemoryError, RuntimeError) as error:
                # Gradients need all states at once, however small the passes are.
                with_grad = signature(read_out).bind(model, *arguments, **options).arguments.get("grad")
                if with_grad or not is_lack_of_memory(error):
                    raise
                if not model.halve_budget():
                    raise InputError(
                        f"{model.name} runs out of memory even in the smallest batches ({first_line(error)[:80]}). "
                        "Free some, shorten the prompts, or load it in bfloat16 or with a device_map."
                    ) from error
            gc.collect()  # only now has the error let go of its tensors
            torch.cuda.empty_cache()
            _LOG.warning("Out of memory. Going on in smaller batches, within %.3g GB.", model.budget.gigabytes)

    return cast(ReadOut, patiently)


def _kept(argument: Any) -> Any:
    return list(argument) if isinstance(argument, Iterator) else argument
