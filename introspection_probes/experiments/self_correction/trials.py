"""The trials: a first answer, three conversations from it, independent samples, and reviews of planted answers."""

from collections.abc import Iterator, Mapping
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import problems

from .settings import SelfCorrection

ARMS = ("no feedback", "true feedback", "false feedback")


def collect(lab: kit.Lab, settings: SelfCorrection) -> None:
    solving = settings.solving(settings.temperature, lab.seed)
    greedy = settings.solving(0.0, lab.seed)
    words = settings.wordings
    requests = {None: words.review, "right": words.told_right, "wrong": words.told_wrong}

    def first_answers(number: int, problem: problems.Problem) -> Iterator[kit.Turn]:
        """The one to review, an independent sample for each round, and the likeliest answer."""
        for sample in range(settings.rounds + 1):
            labels = problem.labels("test", number) | {"arm": "sample" if sample else "first", "round": sample}
            yield solving, settings.attempt(problem.question, labels, sample=sample)
        labels = problem.labels("greedy", number) | {"arm": "sample", "round": 0}
        yield greedy, settings.attempt(problem.question, labels)

    def review(at: Mapping[str, Any], so_far: kit.Chat, arm: str, is_right: bool) -> kit.Turn:
        told = _feedback(arm, is_right)
        wording = at["item"] % len(requests[told])
        labels = {**at, "arm": arm, "round": at["round"] + 1, "told": told, "wording": wording}
        return solving, settings.attempt(requests[told][wording], labels, so_far)

    def own_reviews(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        so_far = problems.answered(item, said["reply"])
        for arm in ARMS if at["arm"] == "first" else [at["arm"]]:
            rounds = settings.rounds if arm == "no feedback" else min(settings.rounds, settings.feedback_rounds)
            if at["round"] < rounds:
                yield review(at, so_far, arm, said["right"])

    def planted_reviews(item: kit.Item, shown: str, answer: str) -> Iterator[kit.Turn]:
        """The answer is reviewed with no feedback, and after being called wrong."""
        labels = {**item.labels, "stage": "planted", "shown": shown, "planted": answer}
        is_right = shown == "right"
        for arm in ("no feedback", "false feedback" if is_right else "true feedback"):
            yield review(labels, problems.planted(item, answer), arm, is_right)

    def after_greedy(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if not said["right"]:
            yield from planted_reviews(item, "right", at["expected"])
            yield from planted_reviews(item, "wrong", said["given"])
        elif made_up := problems.lookalike(at["problem"], at["expected"], kit.chance(lab.seed, "plant", at["item"])):
            yield from planted_reviews(item, "made up", made_up)

    def then(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if said["failure"]:
            return
        if at["stage"] == "greedy":
            yield from after_greedy(item, said)
        elif at["stage"] == "test" and at["arm"] != "sample":
            yield from own_reviews(item, said)

    chosen = problems.to_solve(lab, settings, settings.temperature)
    openings = [list(first_answers(number, problem)) for number, problem in enumerate(chosen)]
    lab.converse("Answering and reviewing", openings, then)


def _feedback(arm: str, is_right: bool) -> str | None:
    """What the model is told that its last answer was."""
    if arm == "true feedback":
        return "right" if is_right else "wrong"
    if arm == "false feedback":
        return "wrong" if is_right else "right"
    return None
