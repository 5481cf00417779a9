"""Where each arm injects, and what the further arms change in the prompt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...design.injection.design import Condition
from ...design.injection.passages import PassagePrompts, over_passage
from ...design.injection.wordings import questions
from ...design.questions import Question
from ...trials.interventions import Inject
from ...trials.prompts import Span
from ...trials.requests import Item
from .settings import Wordings


@dataclass(frozen=True)
class Prompts(PassagePrompts):
    wordings: Wordings
    through_from: str = "passage"

    def interventions(self, condition: Condition, arm: str, question: str) -> list[Inject]:
        passage = over_passage(condition)
        if arm == "through":
            start = passage if self.through_from == "passage" else Span(f"\n\n{question}", message=0)
            return [condition.inject(start, None)]
        return [] if arm in ("sham", "mention") else [condition.inject(passage, passage, -1 if arm == "negated" else 1)]

    def further(self, condition: Condition, asked: list[Question], arm: str) -> Iterator[Item]:
        words, condition = self.wordings, replace(condition, stage="further")
        if arm == "mention":
            said = words.mention.replace("{concept}", condition.concept)
            mentioning = replace(condition, sentences=(*condition.sentences, said))
            for question in asked:
                sham, item = self.item(condition, question, "sham"), self.item(mentioning, question, arm)
                yield from (sham, replace(item, labels={**item.labels, "context": condition.context}, sham=sham.trial))
        elif arm == "preamble":
            explained = words.model_copy(update={"intro": f"{words.preamble}\n\n{words.intro}"})
            yield from Prompts(explained).with_shams(condition, asked, arm)
        elif arm == "other":
            about_another = [replace(question, kind="detect") for question in questions(words, "other")]
            yield from self.with_shams(condition, [*about_another, *(q for q in asked if q.kind != "detect")], arm)
        else:
            yield from self.with_shams(condition, asked, arm)
