"""Responders whose truth is known, which an experiment keeps beside its claims."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..backends.scripted.backend import Responder
from ..backends.scripted.model import text_of
from ..trials.requests import Item


@dataclass(frozen=True)
class Known:
    """A responder, and the claims that are `true` of it. No other claim should come out supported.

    `fools` gives, for each claim whose naive test it should pass, some words of the control that should be named for
    that. `options` are further keywords of `simulate`, such as `models` or settings.
    """

    respond: Responder
    true: Sequence[str] = ()
    fools: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Family:
    """Responders without self-access, of every shape and size. None should get one of the `claims` supported.

    >>> Family(lambda draws: Leaker(pull=draws.uniform(-5, 5)), ["localises"])

    `member(draws)` makes one from a seeded generator. `options` are further keywords of `simulate`.
    """

    member: Callable[[random.Random], Responder]
    claims: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)


def prompt_text(item: Item) -> str:
    """The words of an item's prompt, with each message on a line of its own."""
    return text_of(item.trial.prompt)
