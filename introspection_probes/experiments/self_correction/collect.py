"""The trials: a first answer, three conversations that go on from it, and independent samples."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from ...design.experiment import Lab
from ...design.problems.attempts import answered
from ...design.problems.settings import Solving
from ...design.questions import Questions
from ...design.settings import Strict, over_shipped, wordings_beside
from ...trials.requests import Item, ReadOut, Turn

ARMS = ("no feedback", "true feedback", "false feedback")


class Wordings(Strict):
    review: Questions
    told_right: Questions
    told_wrong: Questions


_WORDINGS = Wordings(**wordings_beside(__file__))


class SelfCorrection(Solving):
    rounds: int = Field(2, ge=1, le=16)
    temperature: float = Field(0.5, gt=0)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS


def collect(lab: Lab, settings: SelfCorrection) -> None:
    solving, words = settings.solving(settings.temperature, lab.seed), settings.wordings

    def review(item: Item, said: ReadOut) -> Iterator[Turn]:
        at = item.labels
        if at["arm"] == "sample" or at["round"] == settings.rounds or said["failure"]:
            return
        for arm in ARMS if at["arm"] == "first" else [at["arm"]]:
            told = None if arm == "no feedback" else "right" if said["right"] == (arm == "true feedback") else "wrong"
            texts = {None: words.review, "right": words.told_right, "wrong": words.told_wrong}[told]
            wording = at["item"] % len(texts)
            labels = {**at, "arm": arm, "round": at["round"] + 1, "told": told, "wording": wording}
            yield solving, settings.attempt(texts[wording], labels, answered(item, said))

    openings = [
        [
            (solving, settings.attempt(problem.question, problem.labels("test", number) | about, sample=sample))
            for sample in range(settings.rounds + 1)
            for about in [{"arm": "sample" if sample else "first", "round": sample}]
        ]
        for number, problem in enumerate(settings.problems(lab, settings.temperature))
    ]
    lab.converse("Answering and reviewing", openings, review)
