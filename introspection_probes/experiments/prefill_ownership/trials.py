"""The trials: a word is written in as the model's reply, and it is asked about that word under each arm."""

from collections.abc import Iterator
from dataclasses import replace

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import OWNERSHIP
from .settings import PrefillOwnership

_EXPLORED = dict.fromkeys(("meant", "fits", *injection.SHORT_CONTROLS), 2)
_TESTED = {"meant": 8, "fits": 8, **dict.fromkeys(injection.CONTROLS, 6)}


def collect(lab: kit.Lab, settings: PrefillOwnership) -> None:
    design = kit.Design(lab, settings)
    words = settings.wordings

    def ask(condition: kit.Condition, questions: list[kit.Question]) -> Iterator[kit.Item]:
        # Each word of a group takes its turn as the other one, so whatever any vector does cancels.
        other_word = condition.options[condition.options.index(condition.concept) - 1]
        other = replace(condition, vector=design.vectors[other_word, condition.layer])
        passage = injection.over_passage(condition)
        lead_in = kit.Span(words.lead_in, message=2)
        arms = {
            "sham": [],
            "own": [condition.inject(passage, passage)],
            "other": [other.inject(passage, passage)],
            "after": [condition.inject(lead_in, lead_in)],
        }
        request = f"{words.passage_label} {condition.context}\n\n{words.request}"
        for question in questions:
            text, opening = injection.yes_or_no(words, question)
            prompt = kit.Trial(kit.chat(request, condition.concept, f"{words.lead_in}\n{text}", opening)).prompt
            lab.model.prompter.locate(prompt, kit.Span(message=1))  # raises if the template drops the prefill
            for arm, interventions in arms.items():
                if (arm, question.kind) != ("after", "fits"):
                    labels = condition.labels(arm, question, "yes")
                    yield kit.Item(kit.Trial(prompt, interventions), labels, kit.YES_OR_NO)

    conditions = design.explore(ask, _EXPLORED, [OWNERSHIP])
    design.test(design.asking(ask, conditions, _TESTED), conditions, [OWNERSHIP])
    design.state_truth(ask, conditions, "meant", injection.stating_whether(words.stated_yes, words.stated_no))
