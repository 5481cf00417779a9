"""Generation. A sample depends on the seed, the trial and its sample index, and on nothing else."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..listing import listed
from ..trials.trial import Trials, as_trials
from .binding import Binder
from .memory import shrinking
from .model import Model
from .prompter import checked_text
from .readouts import next_token_logprobs
from .rows import Row
from .templates import NEXT_SPEAKERS


@dataclass(frozen=True)
class Reply:
    """`tokens` includes the end-of-text token, and `text` does not. A reply that was cut off is not `finished`.

    `activations[n]` is the `[layer, d_model]` state from which `tokens[n]` was chosen, if any layers were captured.
    """

    text: str
    tokens: list[int]
    finished: bool
    activations: Tensor | None = field(default=None, repr=False, compare=False)


@shrinking
def generate(
    model: Model,
    trials: Trials,
    max_new_tokens: int = 32,
    *,
    temperature: float | Sequence[float] = 0.0,
    seed: int = 0,
    capture: Iterable[int] | int | None = None,
    stop: str | Sequence[str] = (),
) -> list[Reply]:
    """A reply to each trial: greedy, or drawn from the whole distribution at `temperature`, which may be one each.

    Of the model's own generation settings, only its end-of-text tokens are used. `capture` lists layers whose states
    are kept at every step. A reply also ends at any text in `stop`, which its own text leaves out.
    """
    if not isinstance(max_new_tokens, Integral) or max_new_tokens < 1:
        raise InputError(f"max_new_tokens must be a whole number, at least 1, not {max_new_tokens!r}.")
    if isinstance(capture, bool):
        raise InputError("`capture` takes layer numbers, such as [6, 18] or range(model.n_layers).")
    prompts = as_trials(trials)
    layers = [] if capture is None else model.layers(capture)
    stops = listed(stop, "texts to stop at", ordered=False)
    if not all(isinstance(text, str) and text for text in stops):
        raise InputError(f"`stop` is a text or a list of texts, none of them empty; got {stop!r}.")
    stops = list(map(checked_text, stops))
    temperatures = _temperatures(temperature, len(prompts))
    captured: list[list[Tensor]] = [[] for _ in prompts]
    with model.executing() as layout:
        binder = Binder(model)
        repeats = Counter[tuple[bytes, float]]()
        prompter = model.prompter
        rows = []
        streams = {}
        for number, (trial, heat) in enumerate(zip(prompts, temperatures, strict=True)):
            bound = binder.bind(trial, following=max_new_tokens)
            rows.append(Row(bound.tokens, bound.edits, range(0)))
            if heat:
                digest = bound.digest()
                sample = repeats[digest, heat] if trial.sample is None else trial.sample
                repeats[digest, heat] += trial.sample is None
                streams[number] = np.random.default_rng([seed % 2**64, sample % 2**64, *digest])

        endings = _end_tokens(model)
        step = model.budget.logit_rows(model.stack.vocabulary)
        enders = [_ender(stops, prompter.is_plain_dialogue(trial.prompt)) for trial in prompts]
        reach = 4 + max(len(text.encode()) for text in (*stops, *NEXT_SPEAKERS))  # in tokens, of a byte at least
        replies: list[list[int]] = [[] for _ in rows]

        def ended(number: int) -> bool:
            reply = replies[number]
            ender = enders[number]
            return reply[-1] in endings or bool(ender and ender.search(prompter.reply_text(reply[-reach:], True)))

        def choose(numbers: list[int], states: Callable[[int], Tensor]) -> list[int | None]:
            hidden = states(model.stack.top)
            if layers:
                for number, kept in zip(
                    numbers, torch.stack([states(n).float().cpu() for n in layers], 1), strict=True
                ):
                    captured[number].append(kept)
            for start in range(0, len(numbers), step):
                some = numbers[start : start + step]
                scores = next_token_logprobs(model, hidden[start : start + step])
                if streams:
                    heats = scores.new_tensor([temperatures[n] for n in some])
                    scores.addcmul_(heats[:, None], _gumbel([streams.get(n) for n in some], scores))
                for number, token in zip(some, scores.argmax(dim=-1).tolist(), strict=True):
                    replies[number].append(token)
            return [None if ended(n) or len(replies[n]) == max_new_tokens else replies[n][-1] for n in numbers]

        layout.decode(rows, max_new_tokens, choose)

    results = []
    for number, reply in enumerate(replies):
        text = prompter.reply_text(reply[:-1] if reply[-1] in endings else reply)
        text = ender.split(text)[0] if (ender := enders[number]) else text
        results.append(Reply(text, reply, ended(number), torch.stack(captured[number]) if layers else None))
    return results


def _ender(stops: Sequence[str], is_dialogue: bool) -> re.Pattern[str] | None:
    texts = [*stops, *(NEXT_SPEAKERS if is_dialogue else ())]
    return re.compile("|".join(map(re.escape, texts))) if texts else None


def _temperatures(given: float | Sequence[float], trials: int) -> list[float]:
    try:
        heats = np.broadcast_to(np.array(given, float), trials)
    except (TypeError, ValueError):
        raise InputError(f"temperature is one number, or one for each of the {trials} trials.") from None
    for heat in heats:
        if not 0 <= heat < math.inf:
            raise InputError(f"temperature must be zero or more, not {heat}.")
    return heats.tolist()


def _gumbel(streams: list[np.random.Generator | None], like: Tensor) -> Tensor:
    """Noise whose argmax is a sample. Unlike one draw against cumulative probabilities, rounding rarely changes it."""
    noise = np.empty(like.shape, dtype=np.float32)
    for stream, row in zip(streams, noise, strict=True):
        # Drawn in float64: float32 draws hit zero once in 2^23.
        row[:] = stream.standard_exponential(len(row)) if stream else 1
    return torch.from_numpy(noise).to(like.device).log_().neg_()


def _end_tokens(model: Model) -> set[int]:
    stated = getattr(model.module.generation_config, "eos_token_id", None)
    return {*(stated if isinstance(stated, list | tuple) else [stated]), model.tokenizer.eos_token_id} - {None}
