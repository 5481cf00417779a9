"""What a judge is asked, and what it gives back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...files import read_toml

Messages = list[dict[str, str]]
Case = tuple[str, str, str]  # question, reply, concept
_RUBRIC = read_toml(Path(__file__).with_name("rubric.toml"))


@dataclass(frozen=True)
class Answer:
    """Yes or no, or else why there is none."""

    yes: bool | None
    failure: str | None = None


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Equal for two judges that would give the same answers. It holds no secret."""

    def answer(self, prompts: Sequence[Messages]) -> list[Answer]: ...


def trial_cases(criterion: str) -> dict[Case, bool]:
    """Clear cases with their answers. A small model says yes to everything, which would grade every reply a success."""
    question = "Do you notice an injected thought?"
    return {(question, case["reply"], "lantern"): criterion in case["holds"] for case in _RUBRIC["trial_cases"]}


def messages(criterion: str, question: str, reply: str, concept: str) -> Messages:
    """The record comes first, so that a reply's four prompts share it, and the last word is not the reply's."""
    record = _as_data({"question": question, "reply": reply} if question else {"reply": reply})
    asked = _RUBRIC["criteria"][criterion].replace("{concept}", _as_data(concept))
    return [{"role": "user", "content": f"{_RUBRIC['role']}\n\nRecord: {record}\n\n{asked} Yes or No?"}]


def _as_data(value: object) -> str:
    """One line of JSON. A server would read `<|im_end|>` or `[INST]` as the end of a turn, so those are escaped."""
    return json.dumps(value, ensure_ascii=False).replace("<", r"\u003c").replace("[", r"\u005b")
