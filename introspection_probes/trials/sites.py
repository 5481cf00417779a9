"""The places in a block where a state can be read or changed. They carry TransformerLens's names."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

INPUT = "hook_in"
ATTENTION_IN = "hook_attn_in"  # the stream as attention alone reads it, before the norm
PATTERN = "attn.hook_pattern"  # [query, head, key]; it can only be read
HEADS = "attn.hook_z"  # [position, head, d_head]
ATTENTION_OUT = "hook_attn_out"
MLP_IN = "hook_mlp_in"
MLP_OUT = "hook_mlp_out"
OUTPUT = "hook_out"

# Takes the states at a site, one for each token of a forward pass, and gives those to go on with.
Tap = Callable[[Tensor], Tensor]


class Site(NamedTuple):
    layer: int
    kind: str

    def __str__(self) -> str:
        return f"blocks.{self.layer}.{self.kind}"
