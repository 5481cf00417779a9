"""The names of a model's parts: the head "9.6", all of a block's heads "attn 9", and "mlp 9"."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from ...engine.model import Model
from ...errors import InputError
from ...trials.sites import HEADS, MLP_OUT, Site

Node = tuple[Site, int | None]  # a head has its number


def name(node: Node) -> str:
    site, head = node
    return f"mlp {site.layer}" if head is None else f"{site.layer}.{head}"


def heads_of(model: Model, layer: int) -> list[Node]:
    site = Site(model.layer(layer), HEADS)
    model.stack.require([site])
    return [(site, head) for head in range(model.stack.anatomy[layer].heads)]


def read_nodes(model: Model, given: Any) -> list[Node]:
    single = isinstance(given, str) or not isinstance(given, Iterable) or _is_head(given)
    nodes = list(dict.fromkeys(node for each in ([given] if single else given) for node in _read(model, each)))
    if not nodes:
        raise InputError("No heads or MLPs were named.")
    return nodes


def _is_head(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and all(isinstance(part, Integral) for part in given)


def _read(model: Model, given: Any) -> list[Node]:
    text = f"{given[0]}.{given[1]}" if _is_head(given) else given.strip().lower() if isinstance(given, str) else ""
    if whole := re.fullmatch(r"(attn|mlp) ?(\d+)", text):
        if whole[1] == "attn":
            return heads_of(model, int(whole[2]))
        site = Site(model.layer(int(whole[2])), MLP_OUT)
        model.stack.require([site])
        return [(site, None)]
    if head := re.fullmatch(r"l?(\d+)[.h](\d+)", text):
        heads = heads_of(model, int(head[1]))
        if int(head[2]) >= len(heads):
            raise InputError(f"There is no head {text}: a layer of {model.name} has heads 0 to {len(heads) - 1}.")
        return [heads[int(head[2])]]
    raise InputError(f"{given!r} names no part of the model. Write a head as '9.6' or (9, 6), or 'attn 9' or 'mlp 9'.")
