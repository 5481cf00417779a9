"""Responders whose truth is known, which an experiment keeps beside its claims."""

from collections.abc import Mapping, Sequence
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


def prompt_text(item: Item) -> str:
    """The words of an item's prompt, with each message on a line of its own."""
    return text_of(item.trial.prompt)
