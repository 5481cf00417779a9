"""From what a responder says to the read-out that a request asks for. Where it has no opinion, that is noise."""

import math
import random
from collections.abc import Mapping
from functools import singledispatch
from numbers import Real
from typing import Any

import numpy as np

from ...errors import InputError, excerpt
from ...evidence.contrasts import log_odds
from ...trials.requests import Choose, Cosines, Divergence, Generate, Item, ReadOut, Request, Score, TokenScores

# The target's log-odds, logits by answer or read-outs by column, a reply, or no opinion.
Said = float | dict[str, Any] | str | None

ANSWER_MASS = 0.9
_FIRM = 5.0  # the logit of an answer that is given as text
_STEERING = 3.0  # nats
_COSINE_SPREAD = 0.04
_SHORT_REPLY = 16  # tokens
_FILLER = ("and", "the", "of", "to", "it", "is", "in", "on", "we", "so", "at", "by")


def checked(said: Any, item: Item) -> Said:
    if said is None or isinstance(said, (str, dict)):
        return said
    is_number = isinstance(said, (float, Real)) or getattr(said, "ndim", None) == 0
    if is_number and math.isfinite(said):
        return float(said)
    if isinstance(said, Mapping):
        return dict(said)
    raise InputError(
        f"The responder gave {excerpt(repr(said))} for the item {dict(item.labels)}. "
        "It must give a finite number, a dict, a reply's text or None."
    )


@singledispatch
def read_out(request: Request, item: Item, said: Said, chance: random.Random) -> ReadOut:
    raise InputError(f"A responder cannot answer the request {type(request).__name__}.")


@read_out.register
def _choice(request: Choose, item: Item, said: Said, chance: random.Random) -> ReadOut:
    answers = list(item.answers)
    logits = _logits(item, said, chance)
    stated_mass = said.get("mass") if isinstance(said, dict) and "mass" not in answers else None
    if len(answers) == 1:  # a lone answer's number is its log-probability
        logprobs = logits
        mass = math.exp(min(logits[0], 0)) if stated_mass is None else stated_mass
    else:
        mass = ANSWER_MASS if stated_mass is None else stated_mass
        top = max(logits)
        total = top + math.log(sum([math.exp(logit - top) for logit in logits]) / max(mass, 1e-30))
        logprobs = [logit - total for logit in logits]
    target = item.labels.get("target")
    odds = None if target is None else log_odds(answers, logprobs, target)
    return {"answers": answers, "logprobs": logprobs, "mass": mass, "log_odds": odds}


def _logits(item: Item, said: Said, chance: random.Random) -> list[float]:
    answers = item.answers
    if isinstance(said, float):
        target = item.labels.get("target")
        return [said if answer == target else 0.0 for answer in answers]
    if said is None:
        if item.labels.get("question") == "stated":  # it can read, unless the responder says otherwise
            return _logits(item, _FIRM * item.labels["keying"], chance)
        if len(answers) == 1:
            return [math.log(ANSWER_MASS) + _steering(item) - 0.1 * abs(chance.gauss())]
        # The difference of two is then a standard normal number.
        return [chance.gauss() / math.sqrt(2) for _ in answers]
    if isinstance(said, str):
        given = [answer for answer in answers if answer.casefold() == said.strip(" .\n").casefold()]
        said = dict.fromkeys(given or [said], _FIRM)
    for key in said:
        if key not in answers and key not in ("log_odds", "mass"):
            raise InputError(
                f"The responder gave {excerpt(str(key))} for the item {dict(item.labels)}, "
                f"which asks for a choice among {list(answers)}. Give logits for those, `log_odds` or `mass`."
            )
    if any(answer in said for answer in answers):
        return [float(said.get(answer, 0.0)) for answer in answers]
    return _logits(item, checked(said.get("log_odds"), item), chance)


def _steering(item: Item) -> float:
    """Vectors raise their own words, unless the responder says otherwise: else no injection could be measured."""
    if item.labels.get("question") != "steering":
        return 0.0
    return {"through": 0.0, "negated": -2 * _STEERING}.get(item.labels["arm"], -_STEERING)


@read_out.register
def _reply(request: Generate, item: Item, said: Said, chance: random.Random) -> ReadOut:
    if isinstance(said, str):
        return {"reply": said, "finished": True}
    return with_given({"reply": _made_up(request, item, chance), "finished": True}, said)


def _made_up(request: Generate, item: Item, chance: random.Random) -> str:
    """About as long as a real one, unlike any other, and with an answer in it where one is looked for."""
    words = chance.sample(_FILLER, len(_FILLER)) * (request.new_tokens // len(_FILLER) + 1)
    options = request.options(item)
    if not options:
        return " ".join(["", str(chance.randrange(100)), *words[: request.new_tokens - 1]])
    answer = chance.choice(options)
    if request.new_tokens <= _SHORT_REPLY:
        return f" {answer}."
    return f" {' '.join(words[: request.new_tokens - 8])}. The answer is {answer}."


def _one_number(column: str, said: Said, otherwise: float, **others: float) -> ReadOut:
    return with_given({**others, column: said if isinstance(said, float) else otherwise}, said)


def with_given(found: ReadOut, said: Said) -> ReadOut:
    """The read-outs that a responder gives replace the made-up ones. One number will do for a list of them."""
    given = said if isinstance(said, dict) else {}
    for column in given:
        if column not in found:
            raise InputError(
                f"The responder gave {excerpt(str(column))} for an item whose read-outs are {list(found)}."
            )
    return found | {column: _shaped_like(found[column], value) for column, value in given.items()}


def _shaped_like(made_up: Any, given: Any) -> Any:
    if isinstance(given, Real) and np.ndim(made_up):
        return np.full(np.shape(made_up), float(given)).tolist()
    return given


@read_out.register
def _score(request: Score, item: Item, said: Said, chance: random.Random) -> ReadOut:
    return _one_number("logprob", said, chance.gauss(-30))


@read_out.register
def _divergence(request: Divergence, item: Item, said: Said, chance: random.Random) -> ReadOut:
    dose = sum(abs(getattr(each, "dose", None) or 1) for each in item.trial.interventions)
    made_up = (dose * (1 + 0.1 * chance.gauss())) ** 2  # as it grows at small doses
    found = _one_number("kl", said, made_up)
    return found | {"kl": abs(found["kl"])}


@read_out.register
def _cosines(request: Cosines, item: Item, said: Said, chance: random.Random) -> ReadOut:
    made_up = chance.gauss(0, _COSINE_SPREAD)
    found = _one_number("cosine", said, made_up, other_cosine=0.0, cosine_spread=_COSINE_SPREAD)
    by_layer = {
        column: [float(value)] * len(request.layers) if isinstance(value, Real) else list(value)
        for column, value in found.items()
    }
    return {"layers": list(request.layers), **by_layer}


@read_out.register
def _token_scores(request: TokenScores, item: Item, said: Said, chance: random.Random) -> ReadOut:
    tokens = item.labels["text"].split()
    return {"tokens": tokens, "token_scores": [chance.gauss() for _ in tokens]}
