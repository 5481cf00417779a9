"""Conversations in turns, many samples of a prompt, and the ablations of `explain`."""

import random
from functools import partial
from pathlib import Path
from typing import Any

import torch
from harness import at_best_size, contest, fresh_module
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import introspection_probes as ip
from introspection_probes.design.explaining import as_chat, sentences
from introspection_probes.design.problems.arithmetic import generated
from introspection_probes.design.questions import chat
from introspection_probes.experiments.self_correction.settings import WORDINGS

NEW_TOKENS = 32
TURNS = 3
_left = partial(pad_sequence, batch_first=True, padding_side="left")


def until_end(rows: Tensor, end: int) -> list[list[int]]:
    return [row[: row.index(end) + 1] if end in row else row for row in rows.tolist()]


def turns(model: Any, module: Any, rounds: int) -> None:
    """Greedy, on tokens, so that every contender has the same conversations."""
    tokenizer = model.tokenizer
    end = tokenizer.eos_token_id
    drawn = generated("sums", 2, random.Random(0), set())
    openings = [ip.Trial(chat(next(drawn).question)).tokens(model)[0].tolist() for _ in range(32)]
    reviews = WORDINGS.review
    follow = [tokenizer.encode(f"\n<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n") for text in reviews]

    def after(reply: list[int], turn: int) -> list[int]:
        return [*([] if reply[-1] == end else [end]), *follow[turn]]

    def conversing(answer: Any) -> list[list[int]]:
        rows = openings
        for turn in range(TURNS):
            rows = [row + reply + after(reply, turn) for row, reply in zip(rows, answer(rows), strict=True)]
        return rows

    def ours() -> list[list[int]]:
        with model.reuse():
            return conversing(lambda rows: [reply.tokens for reply in ip.generate(model, rows, NEW_TOKENS)])

    def afresh(rows: list[list[int]]) -> list[list[int]]:
        tensors = [torch.tensor(row, device=module.device) for row in rows]
        tokens = _left(tensors)
        mask = _left(list(map(torch.ones_like, tensors)))
        return until_end(
            module.generate(tokens, attention_mask=mask, max_new_tokens=NEW_TOKENS, do_sample=False)[
                :, tokens.shape[1] :
            ],
            end,
        )

    def with_cache() -> list[list[int]]:
        """The batch keeps its cache from turn to turn, and masks the padding that finished rows leave in it."""
        rows = [list(row) for row in openings]
        cache = None
        new = [torch.tensor(row, device=module.device) for row in rows]
        tokens = torch.empty(len(rows), 0).long().to(module.device)
        mask = tokens.clone()
        for turn in range(TURNS):
            tokens = torch.cat([tokens, _left(new)], 1)
            mask = torch.cat([mask, _left(list(map(torch.ones_like, new)))], 1)
            options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "return_dict_in_generate": True}
            done = module.generate(tokens, attention_mask=mask, past_key_values=cache, **options)
            replies = until_end(done.sequences[:, tokens.shape[1] :], end)
            cache = done.past_key_values
            kept = pad_sequence([mask.new_ones(len(reply)) for reply in replies], batch_first=True)
            tokens = done.sequences
            mask = torch.cat([mask, kept], 1)
            new = [tokens.new_tensor(after(reply, turn)) for reply in replies]
            rows = [row + reply + after(reply, turn) for row, reply in zip(rows, replies, strict=True)]
        return rows

    peers = {
        "`generate`, the history read again": partial(conversing, afresh),
        "`generate`, keeping its cache": with_cache,
    }
    contest(f"{len(openings)} conversations of {TURNS} turns", len(openings), ours, peers, rounds)


def samples(model: Any, module: Any, rounds: int) -> None:
    drawn = generated("products", 2, random.Random(1), set())
    count = 16
    trials = [ip.Trial(chat(next(drawn).question)) for _ in range(8)]
    rows = [trial.tokens(model)[0] for trial in trials]
    options = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 0.7, "max_new_tokens": NEW_TOKENS}

    def generate(size: int) -> list[int]:
        lengths = []
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            tokens = _left(some)
            mask = _left(list(map(torch.ones_like, some)))
            new = module.generate(tokens, attention_mask=mask, num_return_sequences=count, **options)[
                :, tokens.shape[1] :
            ]
            lengths += map(len, until_end(new, model.tokenizer.eos_token_id))
        return lengths

    def ours() -> list[int]:
        return [len(reply.tokens) for reply in ip.generate(model, trials * count, NEW_TOKENS, temperature=0.7)]

    peers = {"`generate`, with `num_return_sequences`": at_best_size(generate, (4, 8))}
    contest(
        f"{count} samples of each of {len(rows)} prompts",
        count * len(rows),
        ours,
        peers,
        rounds,
        compare=lambda own, _: f"{sum(own):,} tokens",
    )


def ablations(model: Any, module: Any, rounds: int) -> None:
    lines = (Path(ip.__file__).parent / "design/injection/contexts.txt").read_text().splitlines()
    messages = chat(*(" ".join(lines[4 * turn : 4 * turn + 4]) for turn in range(7)), lines[28])
    whole = as_chat({"messages": messages, "tools": []})
    before = whole.without_last()
    answer = model.prompter.last_turn(whole)
    trials = [ip.Trial(before), *(ip.Trial(part.removed_from(before)) for part in sentences(before))]
    said = torch.tensor(model.tokenizer.encode(answer), device=module.device)
    rows = [torch.cat([trial.tokens(model)[0], said[:-1]]) for trial in trials]

    def batched(size: int) -> Tensor:
        """It gets its prompts tokenised, pads on the right, and unembeds only the answer's positions."""
        scores = []
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            hidden = module.model(pad_sequence(some, batch_first=True), use_cache=False).last_hidden_state
            ends = torch.stack(
                [states[len(row) - len(said) : len(row)] for states, row in zip(hidden, some, strict=True)]
            )
            scores.append(module.lm_head(ends).float().log_softmax(-1)[:, range(len(said)), said].sum(1, keepdim=True))
        return torch.cat(scores)

    title = f"{len(rows) - 1} sentences taken out of a conversation of {len(rows[0])} tokens"
    contest(
        title,
        len(rows),
        partial(ip.logprobs, model, trials, [answer]),
        {"batched forwards": at_best_size(batched, (1, 4))},
        rounds,
    )


def main(model: Any, rounds: int) -> None:
    module = fresh_module(model)
    for benchmark in (turns, samples, ablations):
        benchmark(model, module, rounds)
