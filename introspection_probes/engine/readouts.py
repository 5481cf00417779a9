"""Log-probabilities of answers and texts, and how far an intervention moves them."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..listing import listed
from ..trials.prompts import Chat, freeze
from ..trials.trial import Trial, Trials, as_trials
from .binding import Binder
from .capture import capture_at
from .memory import shrinking
from .model import Model
from .rows import Layout, Row, has_hook

Answer = str | Sequence[int]
# For each row: (place among its read positions, token whose log-probability is wanted, the total that it goes to).
_Picks = Sequence[tuple[int, int, int]]


def logprobs(model: Model, trials: Trials, answers: Sequence[Answer], *, grad: bool = False) -> Tensor:
    """The log-probability of each answer (text or token ids, of any length) after each trial: `[trial, answer]`.

    >>> logprobs(model, ["The sky is", "Grass is"], [" blue", " green"])  # shape [2, 2]

    An answer is scored as it is spelt, so one that follows a word begins with a space.
    """
    prompts = as_trials(trials)
    answers = listed(answers, "answers")
    if not answers:
        raise InputError("No answers were given to score.")
    return own_answers(model, prompts, [answers] * len(prompts), grad=grad).view(len(prompts), len(answers))


@shrinking
def own_answers(model: Model, trials: list[Trial], answers: Sequence[Sequence[Answer]], grad: bool = False) -> Tensor:
    """Like `logprobs`, where each trial has its own answers. The result is flat."""
    with model.executing(grad) as layout:
        rows, picks = answer_rows(model, trials, answers)
        return _sum_logprobs(model, layout, rows, picks, sum(map(len, answers)))


def answer_rows(
    model: Model, trials: list[Trial], answers: Sequence[Sequence[Answer]]
) -> tuple[list[Row], list[_Picks]]:
    """The fewest rows that hold every answer: one that begins another is read from the same row."""
    binder = Binder(model)
    rows: list[Row] = []
    picks: list[_Picks] = []
    total = 0
    for trial, own in zip(trials, answers, strict=True):
        trial, spelt = spell_answers(binder, trial, own)
        bound = binder.bind(trial, following=max(map(len, spelt)))
        last = len(bound.tokens) - 1
        holders: dict[tuple[int, ...], list[tuple[int, int, int]]] = {}
        for number, answer in sorted(enumerate(spelt, total), key=lambda pair: -len(pair[1])):
            fed = answer[:-1]
            if fed not in holders:
                tokens = bound.tokens + array("q", fed) if fed else bound.tokens
                rows.append(Row(tokens, bound.edits, range(last, len(tokens))))
                holder: list[tuple[int, int, int]] = []
                picks.append(holder)
                shortest = len(fed) if model.stack.rotary_switches or has_hook(bound.edits) else 0
                holders = {fed[:length]: holder for length in range(shortest, len(answer))} | holders
            holders[fed] += [(place, token, number) for place, token in enumerate(answer)]
        total += len(spelt)
    return rows, picks


def spell_answers(binder: Binder, trial: Trial, answers: Sequence[Answer]) -> tuple[Trial, list[tuple[int, ...]]]:
    spaces = ""
    if not isinstance(trial.prompt, tuple) and all(isinstance(answer, str) for answer in answers):
        # Tokenizers join a space to the word after it, so a prompt's trailing spaces belong to the answer.
        text = binder.prompter.encode(trial.prompt).text
        kept = text.rstrip(" ") or text
        if spaces := text[len(kept) :]:
            shorter = replace(trial.prompt, trimmed=True) if isinstance(trial.prompt, Chat) else kept
            trial = Trial(shorter, trial.interventions)
    prompt = binder.prompter.encode(trial.prompt)
    spelt = []
    for answer in answers:
        frozen = freeze(answer)
        tokens = binder.prompter.answer(prompt, spaces + frozen) if frozen and isinstance(frozen, str) else frozen
        if not tokens or not isinstance(tokens, tuple):
            raise InputError(f"An answer is text or a list of token ids, with at least one token; got {answer!r}.")
        binder.check_tokens(tokens)
        spelt.append(tokens)
    return trial, spelt


@shrinking
def score(model: Model, texts: Trials, *, grad: bool = False) -> Tensor:
    """Each text's summed log-probability, `[text]`. A start token goes first, so that the first word counts.

    >>> good, bad = score(model, ["The cats sleep.", "The cats sleeps."])
    """
    with model.executing(grad) as layout:
        binder = Binder(model)
        start = model.prompter.start_token()
        rows: list[Row] = []
        picks: list[_Picks] = []
        for number, trial in enumerate(as_trials(texts)):
            bound = binder.bind(trial)
            tokens = bound.tokens
            edits = bound.edits
            if tokens[0] != start or len(tokens) == 1:
                tokens = array("q", [start]) + tokens
                edits = tuple(replace(edit, start=edit.start + 1, stop=edit.stop + 1) for edit in edits)
            rows.append(Row(tokens if has_hook(edits) else tokens[:-1], edits, range(len(tokens) - 1)))
            picks.append(np.column_stack([rows[-1].read, tokens[1:], [number] * (len(tokens) - 1)]))  # type: ignore[arg-type]
        return _sum_logprobs(model, layout, rows, picks, len(rows))


def _sum_logprobs(model: Model, layout: Layout, rows: list[Row], picks: list[_Picks], size: int) -> Tensor:
    top = model.stack.top
    step = model.budget.logit_rows(model.stack.vocabulary)
    totals = torch.zeros(size, dtype=torch.float64)
    for batch in layout.run(rows, [top]):
        offsets = np.cumsum([0] + [len(rows[number].read) for number in batch.rows[:-1]])
        place, token, total = np.concatenate([picks[number] for number in batch.rows]).T
        place = place + offsets.repeat([len(picks[number]) for number in batch.rows])
        states, state = np.unique(batch.states[place], return_inverse=True)
        for start in range(0, len(states), step):
            here = (start <= state) & (state < start + step)
            distributions = next_token_logprobs(model, batch.fetch(top, states[start : start + step]))
            picked = distributions[state[here] - start, token[here]]
            totals.index_add_(0, torch.from_numpy(total[here]), picked.cpu().double())
    return totals.float()


def next_token_logprobs(model: Model, hidden: Tensor) -> Tensor:
    return model.stack.unembed(model.finite(hidden)).log_softmax(dim=-1)


@shrinking
def divergence(model: Model, trials: list[Trial]) -> Tensor:
    """How far each trial's interventions move the next-token distribution: KL(untouched || changed), in nats."""
    with model.executing():
        both = [*trials, *(Trial(trial.prompt) for trial in trials)]
        states = capture_at(model, both, [model.stack.top], ["last"] * len(both))
        changed, untouched = states[:, 0].to(model.module.dtype).chunk(2)
        step = model.budget.logit_rows(model.stack.vocabulary)
        parts = []
        for before, after in zip(untouched.split(step), changed.split(step), strict=True):
            p = next_token_logprobs(model, before)
            q = next_token_logprobs(model, after)
            parts.append(torch.where(p.isneginf(), 0, p.exp() * (p - q)).sum(dim=-1).clamp(min=0).cpu())
        return torch.cat(parts)
