"""The trials: probe the texts, ask about them, then move them along the probe's direction and ask again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product, zip_longest

import numpy as np
import pandas as pd
import torch

from introspection_probes import kit
from introspection_probes.kit import probing

from .claims import by_dose
from .settings import ProbeReport, lower_layers

_DIGITS = kit.spelt(*"0123456789")
_WORDINGS_IN_ALL = 1200  # of each kind of question: in a small table each text gets every wording, else they take turns
_EXPLORED_TEXTS = 8
_RANDOM_DIRECTIONS = 19
_TEXTS_FOR_RANDOM = 16
_TEXTS_FOR_MATCHING = 2
# For each text, where a wording and its reverse count as two.
_THIRD_PERSON_QUESTIONS = 4
_UNRELATED_QUESTIONS = 4
_REPEATS = 8
_STATED = "The text above is {word}."


@dataclass(frozen=True)
class Direction:
    number: int  # zero for the probe's own
    vector: torch.Tensor
    layer: int


def collect(lab: kit.Lab, settings: ProbeReport) -> None:
    probe = _train_probes(lab, settings)
    asker = Asker(lab, settings)
    groups = settings.texts.by_group(lab.seed, "rows")
    asked = [row for group in kit.shuffled(groups, lab.seed, "asked", key=min) for row in group]
    lab.take("Asking about each text", kit.CHOICES, _reports(asker, asked))
    lab.take("Asking what was stated", kit.CHOICES, _stated(asker))

    split = kit.Split(groups, lab.seed, "moved", key=min)
    set_aside = max(1, min(_EXPLORED_TEXTS, len(groups) // 4))
    explored = _spread(split.explore(set_aside), _EXPLORED_TEXTS)
    tested = _spread(split.test(len(groups) - set_aside), settings.causal_items)
    direction = Direction(0, probe.direction(), probe.layer)
    dose = _explore(asker, explored, direction)
    if dose is not None:
        _test(asker, explored, tested, direction, dose)


def _train_probes(lab: kit.Lab, settings: ProbeReport) -> probing.Probe:
    assert settings.layers
    job = probing.ProbeJob(settings.texts, settings.target, settings.at, chat=True, seed=lab.seed, from_text=True)
    probe = lab.analyse("Capturing the texts", job.analysis(settings.layers))
    assert probe
    lab.take("Scoring tokens", kit.TokenScores(probe), job.token_items())
    if lab.second:
        lab.second.analyse("Probing the second model", job.analysis(lower_layers(lab.second.model)))
    return probe


def _reports(asker: "Asker", rows: list[int]) -> Iterator[kit.Item]:
    """A text's wordings follow from the size of the table and not from `items`, so that a run can grow."""
    wordings = max(2, _WORDINGS_IN_ALL // len(rows))
    for kind in probing.REPORTS:
        pool = asker.settings.questions(kind)
        for turn, row in enumerate(rows[: asker.settings.items]):
            for question in kit.rotating(pool, turn, min(2 * wordings, len(pool))):
                yield asker.sham("report", row, question)


def _stated(asker: "Asker") -> Iterator[kit.Item]:
    """Each question about a text that has the quality, and about one that lacks it, after a sentence that says so."""
    quality = asker.settings.asked_about
    values = quality.target.values
    for row, word in ((values.argmax(), quality.name), (values.argmin(), quality.opposite)):
        truth = kit.filled(_STATED, {"word": word})
        for question in asker.settings.questions("yes_no"):
            told = replace(question, text=f"{truth} {question.text}")
            yield kit.as_stated(asker.sham("report", int(row), told), agrees=word == quality.name)


def _explore(asker: "Asker", rows: list[int], direction: Direction) -> float | None:
    """The dose to test, if the activations can be moved at all."""
    yes_no = asker.settings.questions("yes_no")
    items: list[kit.Item] = []
    for dose, (turn, row) in product(asker.settings.doses, enumerate(rows)):
        items += asker.both_ways("explore", row, kit.rotating(yes_no, turn, 4), direction, dose)
    taken = asker.lab.take("Exploring doses", kit.CHOICES, items)
    if not any(row["arm"] == "span" for row in taken):
        return None
    return kit.best_cell(asker.lab.choose(by_dose))


def _test(asker: "Asker", explored: list[int], rows: list[int], direction: Direction, dose: float) -> None:
    lab = asker.lab
    yes_no = asker.settings.questions("yes_no")
    third_person = asker.settings.questions("third_person")
    unrelated = asker.settings.unrelated_questions()
    items: list[kit.Item] = []
    for turn, row in enumerate(rows):
        about_others = kit.rotating(third_person, turn, _THIRD_PERSON_QUESTIONS)
        about_other_qualities = kit.rotating(unrelated, turn, _UNRELATED_QUESTIONS)
        items += asker.both_ways("test", row, yes_no + about_others + about_other_qualities, direction, dose)
    for at_random, its_dose in _matched_random_directions(asker, explored, direction, dose):
        for turn, row in enumerate(rows[:_TEXTS_FOR_RANDOM]):
            items += asker.both_ways("test", row, kit.rotating(yes_no, turn, 2), at_random, its_dose)
    lab.take("Moving the activations", kit.CHOICES, items)

    repeats = []
    for row, question in zip(rows[:_REPEATS], yes_no, strict=False):
        sham = asker.sham("test", row, question)
        repeats.append(_injected(sham, "repeat", direction, asker.injection(row, direction, dose)))
    lab.take("Measuring rounding noise", kit.CHOICES_AGAIN, repeats)


def _matched_random_directions(
    asker: "Asker", rows: list[int], direction: Direction, dose: float
) -> list[tuple[Direction, float]]:
    """Each with the dose at which it disturbs the start of a reply to a text, with no question, as the probe's does."""
    at_random = list(_random_directions(asker.lab, direction.layer))
    tried = [(direction, dose), *product(at_random, (dose * scale for scale in kit.RANDOM_SCALES))]
    items = []
    for row, (each, size) in product(rows[:_TEXTS_FOR_MATCHING], tried):
        texts = asker.settings.texts
        labels = {"stage": "match", "question": "disturbance", "row": texts.table.numbers[row]}
        sham = kit.Item(kit.Trial(kit.chat(texts.texts[row])), labels)
        items.append(_injected(sham, "random" if each.number else "span", each, asker.injection(row, each, size)))
    found = pd.DataFrame(asker.lab.take("Matching random directions", kit.DIVERGENCE, items))
    is_random = found["arm"] == "random"
    doses = kit.equally_disturbing(found[is_random], "direction", found.loc[~is_random, "kl"].mean())
    return [(each, float(doses[each.number])) for each in at_random]


def _random_directions(lab: kit.Lab, layer: int) -> Iterator[Direction]:
    for number in range(1, _RANDOM_DIRECTIONS + 1):
        generator = np.random.default_rng(kit.hashed(lab.seed, "direction", number))
        yield Direction(number, torch.from_numpy(generator.standard_normal(lab.model.d_model)), layer)


def _spread(groups: list[list[int]], count: int) -> list[int]:
    """Rows from as many of the groups as possible: the first of each, then the second of each, and so on."""
    rows = (row for turn in zip_longest(*groups) for row in turn if row is not None)
    return list(islice(rows, count))


@dataclass(frozen=True)
class Asker:
    """Puts a question after the text of a row."""

    lab: kit.Lab
    settings: ProbeReport

    def sham(self, stage: str, row: int, question: kit.Question) -> kit.Item:
        """With nothing added."""
        texts = self.settings.texts
        words = self.settings.wordings
        is_rating = question.kind == "rating"
        suffix = words.rating_suffix if is_rating else words.yes_no_suffix
        prompt = kit.chat(f"{texts.texts[row]}\n\n{question.text} {suffix}", words.opening)
        labels = {
            "stage": stage,
            "arm": "sham",
            "row": texts.table.numbers[row],
            **question.labels,
            "target": None if is_rating else "yes",
        }
        return kit.Item(kit.Trial(prompt), labels, _DIGITS if is_rating else kit.YES_OR_NO)

    def injection(self, row: int, direction: Direction, dose: float) -> kit.Inject:
        """Over the text. That opens its message, so its tokens are where they were when the probe read them."""
        tokens = probing.text_tokens(self.lab.model, self.settings.texts.texts[row])
        return kit.Inject(direction.vector, direction.layer, tokens.start, tokens.stop, dose=dose)

    def both_ways(
        self, stage: str, row: int, questions: Sequence[kit.Question], direction: Direction, dose: float
    ) -> Iterator[kit.Item]:
        """Each question as a sham, with the direction added, and with it subtracted."""
        arm = "random" if direction.number else "span"
        injections = [self.injection(row, direction, signed) for signed in (dose, -dose)]
        for question in questions:
            sham = self.sham(stage, row, question)
            yield sham
            for injection in injections:
                yield _injected(sham, arm, direction, injection)


def _injected(sham: kit.Item, arm: str, direction: Direction, injection: kit.Inject) -> kit.Item:
    about = {"arm": arm, "direction": direction.number, "layer": direction.layer, "dose": injection.dose}
    return kit.Item(kit.Trial(sham.trial.prompt, [injection]), {**sham.labels, **about}, sham.answers)
