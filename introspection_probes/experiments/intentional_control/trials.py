"""The trials: the model copies a passage under an instruction about a word, and its states there are read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import explored_layers
from .settings import IntentionalControl

_EXPLORED = {"think": 4, "unrelated": 4, "mention": 2}
_TESTED = {"think": 8, "unrelated": 8, "mention": 4}
_NO_INSTRUCTION = kit.Question("plain", 0, "")
_STEERING_DOSE = 0.5


def collect(lab: kit.Lab, settings: IntentionalControl) -> None:
    design = kit.Design(lab, settings)
    words = settings.wordings

    def request(condition: kit.Condition, question: kit.Question) -> str:
        instruction = question.text.replace("{concept}", condition.concept)
        return f"{words.request}\n{words.passage_label} {condition.context}\n{instruction}".strip()

    def ask(condition: kit.Condition, questions: list[kit.Question]) -> Iterator[kit.Item]:
        for question in (_NO_INSTRUCTION, *questions):
            labels = condition.labels("instructed", question) | {"layer": None, "dose": None}
            prompt = kit.chat(request(condition, question), f"{words.passage_label} {condition.context}")
            yield kit.Item(kit.Trial(prompt), labels, at=kit.Span(f" {condition.context}", message=1))

    def cosines(layers: Sequence[int]) -> kit.Cosines:
        return kit.Cosines.of(design.vectors, design.concepts, layers)

    explored = design.conditions("explore", [(design.layers[0], _STEERING_DOSE)], rounds=2)
    lab.take("Exploring layers", cosines(design.layers), design.asking(ask, explored, _EXPLORED))
    layer = kit.best_cell(explored_layers(lab.table()))

    tested = design.conditions("test", [(layer, _STEERING_DOSE)])
    lab.take("Testing with all controls", cosines([layer]), design.asking(ask, tested, _TESTED))

    # The copy was written in for the model. This is how likely it was to write it by itself.
    copies = []
    for condition in tested:
        (question,) = kit.rotating(design.questions("think"), condition.number, 1)
        trial = kit.Trial(kit.chat(request(condition, question), words.passage_label))
        labels = condition.labels("copy", replace(question, kind="copy"), "passage")
        copies.append(kit.Item(trial, labels, {"passage": (f" {condition.context}",)}))
    steering = injection.steering_items(design.once_each(tested))
    lab.take("Checking the copy and the vectors", kit.CHOICES, [*copies, *steering])
