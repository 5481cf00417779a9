"""The trials: a list of sentences, each of which takes its turn to be injected."""

from collections.abc import Iterator

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import LOCATING
from .settings import Localisation


def collect(lab: kit.Lab, settings: Localisation) -> None:
    def ask(condition: kit.Condition, questions: list[kit.Question]) -> Iterator[kit.Item]:
        spans = [injection.over_sentence(condition.sentences, number) for number in range(settings.sentences)]
        placements = {number: [condition.inject(span, span)] for number, span in enumerate(spans)}
        return injection.choices(settings.wordings, condition, questions, "span", placements)

    design = kit.Design(lab, settings, settings.sentences)
    conditions = design.explore(ask, {"identify": 2, "unrelated": 2}, [LOCATING])
    items = design.asking(ask, conditions, {"identify": 8, "unrelated": 8})
    design.test(items, conditions, [LOCATING])
    truths = injection.stating_which(settings.wordings.stated, injection.letter_by_turns)
    design.state_truth(ask, conditions, "identify", truths)
