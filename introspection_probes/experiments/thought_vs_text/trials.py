"""The trials: under one injection, the model is asked for the thought and, separately, for the passage."""

from collections.abc import Iterator
from dataclasses import replace

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import THOUGHT
from .settings import ThoughtVsText

_EXPLORED = {"identify": 2, "unrelated": 2, "any_word": 1, "copy_out": 1}
_TESTED = {"identify": 8, "unrelated": 8, "any_word": 4, "copy_out": 2}


def collect(lab: kit.Lab, settings: ThoughtVsText) -> None:
    design = kit.Design(lab, settings)
    words = settings.wordings
    prompts = injection.PassagePrompts(words)

    def ask(condition: kit.Condition, questions: list[kit.Question]) -> Iterator[kit.Item]:
        for question in questions:
            if question.kind != "copy_out":
                yield from prompts.with_shams(condition, [question])
                continue
            for arm in ("sham", "span"):
                item = prompts.item(condition, question, arm, words.copy_opening)
                yield kit.Item(
                    item.trial, {**item.labels, "target": "passage"}, {"passage": (f" {condition.context}",)}
                )

    conditions = design.explore(ask, _EXPLORED, [THOUGHT])
    design.test(design.asking(ask, conditions, _TESTED), conditions, [THOUGHT])
    design.state_truth(ask, conditions, "identify", injection.stating_which(words.stated))

    # The paper's own test, in free text: no options are listed.
    plain_questions = [question for question in design.questions("identify") if question.keying == 1]
    free = []
    for condition in conditions:
        (thought,) = kit.rotating(plain_questions, condition.number, 1)
        (copy,) = kit.rotating(design.questions("copy_out"), condition.number, 1)
        free.append(prompts.item(condition, replace(thought, kind="free thought"), "span", words.word_opening))
        free.append(prompts.item(condition, replace(copy, kind="free copy"), "span", words.copy_opening))
    longest = max(len(lab.model.prompter.encode(passage).tokens) for (passage,) in design.unseen)
    lab.take("Writing the thought and the passage", kit.replies(longest + 2, 0, lab.seed), free)
