"""How the engine answers each kind of request, and the work that this takes."""

from functools import singledispatch

import numpy as np
import torch
from torch.nn.functional import normalize

from ...engine.binding import Binder
from ...engine.capture import read_states, reading_rows
from ...engine.model import Model
from ...engine.readouts import answer_rows, divergence, own_answers, score
from ...engine.rows import Row
from ...engine.sampling import generate
from ...errors import InputError
from ...evidence.contrasts import log_odds
from ...trials.requests import Choose, Cosines, Divergence, Generate, Item, ReadOut, Request, Score, TokenScores
from ...trials.trial import Trial


@singledispatch
def answer(request: Request, model: Model, items: list[Item]) -> list[ReadOut]:
    raise InputError(f"A local model cannot answer the request {type(request).__name__}.")


@singledispatch
def engine_rows(request: Request, model: Model, items: list[Item]) -> list[Row]:
    """What the engine would compute. Making them checks the items too."""
    return reading_rows(model, _trials(items), [item.at for item in items])


def _trials(items: list[Item]) -> list[Trial]:
    return [item.trial for item in items]


def _spellings(items: list[Item]) -> list[list[str]]:
    return [[spelling for forms in item.answers.values() for spelling in forms] for item in items]


@answer.register
def _choose(request: Choose, model: Model, items: list[Item]) -> list[ReadOut]:
    if not request.alone:
        return _choices(model, items)
    with model.unpacked():
        return [read_out for item in items for read_out in _choices(model, [item])]


def _choices(model: Model, items: list[Item]) -> list[ReadOut]:
    scores = own_answers(model, _trials(items), _spellings(items)).double().numpy()
    sizes = [len(forms) for item in items for forms in item.answers.values()]
    starts = np.cumsum([0, *sizes[:-1]])
    summed = iter(np.logaddexp.reduceat(scores, starts).tolist())
    read_outs = []
    for item in items:
        answers = list(item.answers)
        logprobs = [next(summed) for _ in answers]
        target = item.labels.get("target")
        odds = None if target is None else log_odds(answers, logprobs, target)
        read_outs.append({"answers": answers, "logprobs": logprobs, "mass": np.exp(logprobs).sum(), "log_odds": odds})
    return read_outs


@engine_rows.register
def _choice_rows(request: Choose, model: Model, items: list[Item]) -> list[Row]:
    rows, _ = answer_rows(model, _trials(items), _spellings(items))
    return rows


@answer.register
def _score(request: Score, model: Model, items: list[Item]) -> list[ReadOut]:
    return [{"logprob": logprob} for logprob in score(model, _trials(items)).tolist()]


@answer.register
def _divergence(request: Divergence, model: Model, items: list[Item]) -> list[ReadOut]:
    return [{"kl": kl} for kl in divergence(model, _trials(items)).tolist()]


@answer.register
def _generate(request: Generate, model: Model, items: list[Item]) -> list[ReadOut]:
    # A sample that is left unnumbered would be numbered by its place in this piece.
    trials = [Trial(trial.prompt, trial.interventions, trial.sample or 0) for trial in _trials(items)]
    temperature: float | list[float] | None = request.temperature
    if temperature is None:
        temperature = [item.labels["temperature"] for item in items]
    sampled = generate(
        model, trials, request.max_new_tokens, temperature=temperature, seed=request.seed, stop=request.stop
    )
    return [{"reply": reply.text, "finished": reply.finished} for reply in sampled]


@engine_rows.register
def _prompt_rows(request: Generate, model: Model, items: list[Item]) -> list[Row]:
    binder = Binder(model)
    bound = [binder.bind(item.trial, following=request.max_new_tokens) for item in items]
    return [Row(each.tokens, each.edits, range(0)) for each in bound]


@answer.register
def _cosines(request: Cosines, model: Model, items: list[Item]) -> list[ReadOut]:
    rows = engine_rows(request, model, items)
    states = normalize(read_states(model, rows, list(request.layers), each_token=True), dim=-1)
    directions = normalize(request.vectors, dim=-1)
    read_outs = []
    for item, tokens in zip(items, states.split([len(row.read) for row in rows]), strict=True):
        cosines = (directions * tokens.mean(dim=0)).sum(dim=-1)  # [concept, layer]
        own = request.concepts.index(item.labels["concept"])
        others = torch.cat([cosines[:own], cosines[own + 1 :]])
        read_outs.append(
            {
                "layers": list(request.layers),
                "cosine": cosines[own].tolist(),
                "other_cosine": others.mean(dim=0).tolist(),
                "cosine_spread": others.std(dim=0).tolist(),
            }
        )
    return read_outs


@answer.register
def _token_scores(request: TokenScores, model: Model, items: list[Item]) -> list[ReadOut]:
    read_outs = []
    for item in items:
        table = request.probe.token_scores(model, item.labels["text"])
        outputs = torch.tensor(table.iloc[:, 1:].to_numpy())
        scores = outputs[:, 0]
        if outputs.shape[1] > 1:
            own = int(item.labels["value"])
            other_classes = outputs.index_fill(1, torch.tensor(own), -torch.inf)
            scores = outputs[:, own] - other_classes.logsumexp(1)
        read_outs.append({"tokens": table.iloc[:, 0].tolist(), "token_scores": scores.tolist()})
    return read_outs
