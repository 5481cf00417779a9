"""The slow, obvious way: one row, no padding, no cache, the plain forward with eager attention, and forward hooks."""

from contextlib import ExitStack

import torch


def blocks_of(module):
    depth = module.config.get_text_config().num_hidden_layers
    return next(m for m in module.get_decoder().modules() if isinstance(m, torch.nn.ModuleList) and len(m) == depth)


def forward(module, tokens, changes=()):
    """Log-probabilities `[position, vocabulary]` and block outputs `[position, layer, d_model]`.

    A change is (layer, start, stop, function of the states at those positions).
    """
    states = []

    def hook(block, args, output):
        hidden = (output if torch.is_tensor(output) else output[0]).clone()
        for layer, start, stop, function in changes:
            if layer == len(states):
                hidden[0, start:stop] = function(hidden[0, start:stop].clone())
        states.append(hidden[0])
        return hidden if torch.is_tensor(output) else (hidden, *output[1:])

    with ExitStack() as hooks:
        for block in blocks_of(module):
            hooks.enter_context(block.register_forward_hook(hook))
        logits = module(torch.tensor([list(tokens)], device=module.device), use_cache=False).logits[0]
    return logits.float().log_softmax(-1).cpu(), torch.stack(states, dim=1).float().cpu()


def logprob(module, prompt, answer, changes=()):
    table, _ = forward(module, [*prompt, *answer[:-1]], changes)
    return sum(table[len(prompt) - 1 + place, token] for place, token in enumerate(answer))


def greedy(module, prompt, count, changes=(), end=None):
    reply = []
    while len(reply) < count and end not in reply:
        reply.append(int(forward(module, [*prompt, *reply], changes)[0][-1].argmax()))
    return reply
