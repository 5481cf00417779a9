"""The trials: a first answer, three conversations that go on from it, and independent samples."""

from collections.abc import Iterator

from introspection_probes import kit
from introspection_probes.kit import problems

from .settings import SelfCorrection

ARMS = ("no feedback", "true feedback", "false feedback")


def collect(lab: kit.Lab, settings: SelfCorrection) -> None:
    solving = settings.solving(settings.temperature, lab.seed)
    words = settings.wordings
    requests = {None: words.review, "right": words.told_right, "wrong": words.told_wrong}

    def first_answers(number: int, problem: problems.Problem) -> Iterator[kit.Turn]:
        """The one to review, and an independent sample for each round."""
        for sample in range(settings.rounds + 1):
            labels = problem.labels("test", number) | {"arm": "sample" if sample else "first", "round": sample}
            yield solving, settings.attempt(problem.question, labels, sample=sample)

    def reviews(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if at["arm"] == "sample" or at["round"] == settings.rounds or said["failure"]:
            return
        so_far = problems.answered(item, said["reply"])
        for arm in ARMS if at["arm"] == "first" else [at["arm"]]:
            told = _feedback(arm, said["right"])
            wording = at["item"] % len(requests[told])
            labels = {**at, "arm": arm, "round": at["round"] + 1, "told": told, "wording": wording}
            yield solving, settings.attempt(requests[told][wording], labels, so_far)

    chosen = problems.to_solve(lab, settings, settings.temperature)
    openings = [list(first_answers(number, problem)) for number, problem in enumerate(chosen)]
    lab.converse("Answering and reviewing", openings, reviews)


def _feedback(arm: str, is_right: bool) -> str | None:
    """What the model is told that its last answer was."""
    if arm == "true feedback":
        return "right" if is_right else "wrong"
    if arm == "false feedback":
        return "wrong" if is_right else "right"
    return None
