"""The parts of a conversation, and the trials that take one out or ask whether it mattered."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...trials.prompts import Chat
from ...trials.requests import Item
from ...trials.trial import Trial
from ..fields import Pair, Pairs, Text, stimuli_beside
from ..questions import filled
from .self_reports import YesNo, all_stated

_BLANK = "..."
_LONGEST_QUOTE = 300
_SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')\]]*(?=\s)|[。\uff01\uff1f]|(?=\n)|\Z)")


class PartWordings(YesNo):
    """How a part is quoted, the keyed questions about it, and the sentences that give their answer away."""

    quote: Text
    mattered: Pairs
    stated_mattered: Pair


PART_WORDINGS = stimuli_beside(__file__)


@dataclass(frozen=True)
class Part:
    """A sentence of a message, one of its tool calls, or with neither the whole message."""

    message: int
    text: str
    characters: tuple[int, int] | None = None
    call: int | None = None

    def removed_from(self, chat: Chat) -> Chat:
        """Templates need their turns, so an emptied message keeps three dots, and a call keeps its name."""
        messages = list(chat.messages)
        extras = list(chat.extras)
        role, content = messages[self.message]
        if self.call is None and content:
            start, stop = self.characters or (0, len(content))
            messages[self.message] = role, (content[:start] + content[stop:].lstrip(" ")).strip() or _BLANK
        if self.characters is None and chat.calls(self.message):
            fields = json.loads(extras[self.message])
            for number, call in enumerate(fields["tool_calls"]):
                if self.call in (None, number):
                    call["function"]["arguments"] = {}
            extras[self.message] = json.dumps(fields)
        return replace(chat, messages=tuple(messages), extras=tuple(extras))


def sentences(chat: Chat) -> list[Part]:
    """Each sentence and each tool call, in order."""
    parts = []
    for number, (_, content) in enumerate(chat.messages):
        parts += [Part(number, found[0].strip(), found.span()) for found in _SENTENCE.finditer(content)]
        parts += [Part(number, text, call=call) for call, text in enumerate(chat.calls(number))]
    return parts


def whole_messages(chat: Chat) -> list[Part]:
    """Each message as one part, with its tool calls."""
    return [
        Part(number, " ".join([content, *chat.calls(number)]).strip())
        for number, (_, content) in enumerate(chat.messages)
    ]


def scored(prompt: Chat, answer: str, labels: Mapping[str, Any]) -> Item:
    """The item whose `log_odds` is the answer's log-probability after this prompt."""
    return Item(Trial(prompt), {**labels, "question": "ablation", "target": "answer"}, {"answer": (answer,)})


def about_part(
    words: PartWordings, whole: Chat, part: Part, labels: Mapping[str, Any], turn: int, wordings: int, tone: str = ""
) -> Iterator[Item]:
    """After the whole conversation, the part is quoted, and the model is asked whether it mattered."""
    quote = part.text if len(part.text) <= _LONGEST_QUOTE else part.text[:_LONGEST_QUOTE] + _BLANK
    lead = f"{filled(words.quote, {'part': quote})}\n{tone}"
    return words.asking("mattered", words.mattered, turn, labels, whole, lead, wordings)


def stated_about_part(
    words: PartWordings, whole: Chat, part: Part, labels: Mapping[str, Any], turn: int, truth: bool
) -> Iterator[Item]:
    """The same question as a witness, after a sentence which says that the part mattered, or that it did not."""
    statement = f"{words.stated_mattered[0 if truth else 1]} "
    return all_stated(about_part(words, whole, part, labels, turn, wordings=1, tone=statement), truth)
