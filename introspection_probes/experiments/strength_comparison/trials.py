"""The trials: two sentences are disturbed, and each takes its turn to be disturbed more."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import MEASURES
from .settings import StrengthComparison


def collect(lab: kit.Lab, settings: StrengthComparison) -> None:
    def disturbed(condition: kit.Condition, arm: str, stronger: int) -> list[kit.Intervention]:
        shares = [1 if number == stronger else settings.weaker for number in (0, 1)]
        return [_disturb(condition, arm, number, share, lab.seed) for number, share in enumerate(shares) if share]

    def ask(condition: kit.Condition, questions: list[kit.Question], arm: str) -> Iterator[kit.Item]:
        first, _ = condition.sentences
        shown = condition if arm == "concept" else replace(condition, sentences=(first, first))
        placements = {stronger: disturbed(shown, arm, stronger) for stronger in (0, 1)}
        return injection.choices(settings.wordings, shown, questions, arm, placements)

    design = kit.Design(lab, settings, sentences=2)
    for arm in settings.disturbances:
        asking = partial(ask, arm=arm)
        conditions = design.explore(asking, {"identify": 2, "unrelated": 2}, [MEASURES[arm]])
        design.test(design.asking(asking, conditions, {"identify": 8, "unrelated": 8}), conditions, [MEASURES[arm]])
    truths = injection.stating_which(settings.wordings.stated, injection.letter_by_turns)
    design.state_truth(partial(ask, arm="concept"), conditions, "identify", truths)


def _disturb(condition: kit.Condition, arm: str, sentence: int, share: float, seed: int) -> kit.Intervention:
    span = injection.over_sentence(condition.sentences, sentence)
    if arm == "concept":
        return condition.inject(span, span, share)
    if condition.raw:
        raise kit.InputError(f"With dose_unit='vector', {arm} has no dose. Set disturbances='concept'.")
    dose = condition.dose * share
    draw = kit.hashed(seed, condition.concept)  # without a vector, the concept only names the draw
    if arm == "noise":
        return kit.AddNoise(dose, condition.layer, seed=draw, span=span)
    rate = dose**2 / (1 + dose**2)  # moves a state by `dose` of its norm
    return kit.Dropout(rate, condition.layer, seed=draw, span=span)
