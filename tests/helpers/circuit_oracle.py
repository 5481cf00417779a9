"""Heads and edges the slow, obvious way: one row, the plain forward, and torch's own hooks."""

from contextlib import ExitStack

import oracle
import torch

PROJECTIONS = ("o_proj", "c_proj", "dense", "out_proj")


def projection(block):
    attention = next(child for child in block.children() if "Attention" in type(child).__name__)
    return next(module for name, module in attention.named_modules() if name.split(".")[-1] in PROJECTIONS)


def with_heads(module, tokens, change, changes=()):
    """The last log-probabilities, with `change(layer, z)` applied to each `z`, `[position, head, d_head]`."""
    with ExitStack() as hooks:
        for layer, block in enumerate(oracle.blocks_of(module)):

            def hook(_, args, layer=layer):
                z = args[0].reshape(len(tokens), module.config.num_attention_heads, -1).clone()
                change(layer, z)
                return z.view_as(args[0])

            if any("Attention" in type(child).__name__ for child in block.children()):
                hooks.enter_context(projection(block).register_forward_pre_hook(hook))
        return oracle.forward(module, tokens, changes)[0][-1]


def heads_of(module, tokens, changes=()):
    kept = {}
    with_heads(module, tokens, kept.__setitem__, changes)
    return kept


def llama_by_edges(module, embedded, read, injected=None):
    """A Llama, written out as a graph. `read(reader, outputs so far)` gives each reader its input.

    `injected` is (layer, what is added after it). Gives the last logits, and every writer's output.
    """
    model, length = module.model, len(embedded)
    rotary = model.rotary_emb(embedded[None], torch.arange(length)[None])
    mask = torch.full((length, length), -torch.inf).triu(1)[None, None]
    outputs = {"embedding": embedded}
    for layer, block in enumerate(model.layers):
        seen = []
        with block.self_attn.o_proj.register_forward_pre_hook(lambda _, args, seen=seen: seen.append(args[0][0])):
            block.self_attn(block.input_layernorm(read(f"attn {layer}", outputs))[None], rotary, mask)
        heads = module.config.num_attention_heads
        for head, alone in enumerate(torch.eye(heads).repeat_interleave(seen[0].shape[-1] // heads, dim=1)):
            outputs[f"{layer}.{head}"] = block.self_attn.o_proj(seen[0] * alone)
        outputs[f"mlp {layer}"] = block.mlp(block.post_attention_layernorm(read(f"mlp {layer}", outputs)))
        if injected and injected[0] == layer:
            outputs[f"injection {layer}"] = injected[1]
    return module.lm_head(model.norm(read("logits", outputs)))[-1], outputs


def whole_stream(reader, outputs):
    return sum(outputs.values())
