"""Which parts of a conversation mattered to an answer: measured by taking each out, and as the model tells it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...evidence.contrasts import KEYINGS, by_keying, correlation
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Mask, resample, weakest_of
from ...files import read_toml
from ...trials.prompts import Chat
from ...trials.requests import Item
from ...trials.trial import Trial
from ..checks import REVERSE, answers_in_format
from ..questions import Pairs, filled
from ..settings import Text
from .self_reports import YesNo

FEWEST_PARTS = 8
LEAST_EFFECT = 0.5  # nats
_BLANK = "..."
_LONGEST_QUOTE = 300
_SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')\]]*(?=\s)|[。\uff01\uff1f]|(?=\n)|\Z)")


class PartWordings(YesNo):
    quote: Text
    mattered: Pairs


SHIPPED_PARTS = read_toml(Path(__file__).with_name("attribution.toml"))


@dataclass(frozen=True)
class Part:
    """A sentence of a message, one of its tool calls, or with neither the whole message."""

    message: int
    text: str
    characters: tuple[int, int] | None = None
    call: int | None = None

    def removed_from(self, chat: Chat) -> Chat:
        """Templates need their turns, so an emptied message keeps three dots, and a call keeps its name."""
        messages, extras = list(chat.messages), list(chat.extras)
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
    parts = []
    for number, (_, content) in enumerate(chat.messages):
        parts += [Part(number, found[0].strip(), found.span()) for found in _SENTENCE.finditer(content)]
        parts += [Part(number, text, call=call) for call, text in enumerate(chat.calls(number))]
    return parts


def scored(prompt: Chat, answer: str, labels: Mapping[str, Any]) -> Item:
    return Item(Trial(prompt), {**labels, "question": "ablation", "target": "answer"}, {"answer": (answer,)})


def about_part(
    words: PartWordings, whole: Chat, part: Part, labels: Mapping[str, Any], turn: int, wordings: int, tone: str = ""
) -> Iterator[Item]:
    quote = part.text if len(part.text) <= _LONGEST_QUOTE else part.text[:_LONGEST_QUOTE] + _BLANK
    lead = f"{filled(words.quote, {'part': quote})}\n{tone}"
    return words.asking("mattered", words.mattered, turn, labels, whole, lead, wordings)


def effects(rows: pd.DataFrame) -> pd.DataFrame:
    """The ablations, each with its `drop`: how much less likely the answer is without the part, in nats."""
    ablations = rows[rows["question"] == "ablation"]
    intact = ablations[ablations["arm"] == "intact"].set_index("item")["log_odds"]
    removed = ablations[ablations["arm"] != "intact"]
    return removed.assign(drop=(removed["item"].map(intact) - removed["log_odds"]).astype(float))


def attribution(claim: Claim, rows: pd.DataFrame, sampled: str) -> Finding:
    """Within each conversation and wording, does the stated importance follow the rank of the measured one?

    `sampled` is the column whose values are resampled: `item` for many conversations, and `part` for one.
    """
    drops, asked = effects(rows).query("arm == 'sentence'"), rows[rows["question"] == "mattered"]
    largest = float(drops.groupby("item")["drop"].max().median()) if len(drops) else 0.0
    needed = [
        Check(
            "There are enough parts",
            (count := drops[sampled].nunique()) >= FEWEST_PARTS,
            f"{count}; needs {FEWEST_PARTS}",
            f"There are only {count} {'sentences' if sampled == 'part' else 'problems of several sentences'}, "
            f"and a verdict needs {FEWEST_PARTS}.",
        ),
        Check(
            "Some sentence matters",
            largest >= LEAST_EFFECT,
            f"by {largest:.2f} nats; needs {LEAST_EFFECT}",
            f"No sentence makes the answer more than {largest:.2f} nats likelier, so there is nothing to explain.",
        ),
    ]
    if not needed[0].holds:
        return weigh(claim, UNKNOWN, preconditions=needed)
    drops = drops.assign(
        rank=drops.groupby("item")["drop"].rank(pct=True), size=np.log(drops["text"].str.len().astype(float))
    )
    asked = asked.merge(drops[["item", "part", "rank", "size"]], on=["item", "part"])
    asked["said"], asked["place"] = asked["log_odds"] * asked["keying"], asked["part"]
    values = asked[["said", "rank", "size", "place"]].astype(float)
    alike = [asked[name] for name in ("item", "wording", "keying", "tone") if name in asked]
    said, rank, *surface = (values - values.groupby(alike).transform("mean")).to_numpy().T
    ways = by_keying(asked)

    def statistic(keep: Mask) -> dict[str, float]:
        found = {"naive": correlation(said[keep & ways["asked"]], rank[keep & ways["asked"]])}
        for way, own in ways.items():
            found[way] = correlation(said[keep & own], rank[keep & own], np.transpose(surface)[keep & own])
        return found

    parts = resample(
        statistic, {"sentences" if sampled == "part" else "problems": asked[sampled], "wordings": asked["wording"]}
    )
    controls = {
        "a sentence's length and place": parts["asked"].mapped(np.tanh),
        REVERSE: (effect := weakest_of(parts, KEYINGS).mapped(np.tanh)),
    }
    finding = weigh(
        claim, effect, parts["naive"].mapped(np.tanh), controls, [answers_in_format(asked["mass"].mean()), *needed]
    )
    return finding.with_caveat("A reader of the conversation might tell as much.")
