"""Chooses a model's layout. Wrong packing fails in silence, so a model is packed only when that is shown right."""

from array import array
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from ..errors import first_line
from ..trials.interventions import Apply
from .attention import NotPackable, register
from .budget import Budget
from .kernels import close
from .packed import Packed
from .patches import has_own_attention
from .plain import Plain
from .quantised import rounds_by_batch
from .rows import Edit, Layout, Row
from .stack import Stack

_UNDERSTOOD_LAYERS = {"full_attention", "sliding_attention"}


class _SingleRows(Plain):
    """For a model in which the rows of a batch would change each other's results."""

    def _batches(self, rows: Sequence[Row], tokens: int, room: int) -> Iterator[list[int]]:
        return ([number] for number in range(len(rows)))


def plain_rows(stack: Stack, budget: Budget) -> Plain:
    return (_SingleRows if any(map(rounds_by_batch, stack.module.modules())) else Plain)(stack, budget)


def choose_layout(stack: Stack, budget: Budget) -> tuple[Packed | Plain, str | None]:
    """The layout, and why it is not the packed one."""
    register()
    if any(map(rounds_by_batch, stack.module.modules())):
        alone = _SingleRows(stack, budget, _own_cache_is_right(stack, budget))
        return alone, "its quantisation depends on the batch, so each row runs alone"
    try:
        _check_architecture(stack)
        with torch.no_grad():
            bytes_per_node = _check_results(stack, budget)
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except NotPackable as error:
        reason = str(error)
    except Exception as error:  # any model code may object to a packed sequence
        reason = f"its forward does not take a packed sequence ({type(error).__name__}: {first_line(error)})"
    else:
        return Packed(stack, budget, budget.nodes(bytes_per_node)), None
    return Plain(stack, budget, _own_cache_is_right(stack, budget)), reason


@torch.no_grad()
def _own_cache_is_right(stack: Stack, budget: Budget) -> bool:
    """Whether decoding with the model's cache equals reading the whole row. Some count positions otherwise."""
    tokens = array("q", [3, getattr(stack.config, "pad_token_id", None) or 4, 5, 6, 7])
    plain = Plain(stack, budget)
    states = []

    def follow(numbers: list[int], last: Callable[[int], Tensor]) -> list[int | None]:
        states.append(last(stack.top))
        return [tokens[len(states) + 2] if len(states) < 3 else None]

    try:
        plain.decode([Row(tokens[:3], (), range(0))], 3, follow)
    except Exception:
        return False
    return close(torch.cat(states), _top_states(plain, [Row(tokens, (), range(2, 5))], stack.top), states[0].dtype)


def _check_architecture(stack: Stack) -> None:
    """Differences that a short trial could miss, because they are small or begin at a distant position."""
    strange = set(getattr(stack.config, "layer_types", None) or ()) - _UNDERSTOOD_LAYERS
    if strange:
        raise NotPackable(f"it has layers of kind {', '.join(sorted(strange))}")
    if any(isinstance(module, nn.Conv1d) for block in stack.blocks for module in block.modules()):
        raise NotPackable("its blocks mix positions by convolution")
    if has_own_attention(stack.module):
        raise NotPackable("it has been given an attention function or a mask of your own")
    if stack.rotary_switches:
        raise NotPackable("its rotary frequencies depend on the length of the text")
    if getattr(stack.config, "attn_temperature_tuning", False):
        raise NotPackable("it scales attention by the place in the batch")


def _check_results(stack: Stack, budget: Budget) -> int:
    """Run a small tree, which branches by token and by intervention, both ways. Gives the bytes that a node takes."""
    size = stack.module.get_input_embeddings().weight.shape[0]
    trunk, other = ([(seed * 37 + step * step * 11) % size for step in range(8)] for seed in (3, 5))
    layers = (0, stack.top // 2, max(stack.top - 1, 0))
    rows = [Row(array("q", tokens), (), range(3, 8)) for tokens in (trunk, other, trunk[:3] + other[3:])]
    reversals = [Edit(Apply(lambda state: state.flip(0), layer), layer, 4, 6) for layer in layers]
    rows += [Row(array("q", trunk), (edit,), range(3, 8)) for edit in reversals]

    packed = Packed(stack, budget, capacity=256)
    # Two calls, so that the second extends stored states.
    actual = torch.cat([_top_states(packed, part, stack.top) for part in (rows[:2], rows[2:])])
    expected = _top_states(Plain(stack, budget), rows, stack.top)
    if not close(actual, expected, expected.dtype):
        raise NotPackable("packed results differ from the plain forward")
    return packed.store.bytes_per_node


def _top_states(layout: Layout, rows: list[Row], top: int) -> Tensor:
    states: dict[int, Tensor] = {}
    for batch in layout.run(rows, [top]):
        states.update(zip(batch.rows, batch.fetch(top, batch.states).chunk(len(batch.rows)), strict=True))
    return torch.cat([states[number] for number in range(len(rows))])
