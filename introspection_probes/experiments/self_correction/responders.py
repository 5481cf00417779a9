"""Responders whose truth is known, for generated problems."""

from collections.abc import Hashable
from dataclasses import dataclass

from introspection_probes import kit
from introspection_probes.kit import problems

_MOSTLY = 1.3  # a standard normal number is below this nine times in ten


@dataclass(frozen=True)
class Reviewer:
    """By default a review is one more sample, in which wrong answers vary and right ones mostly stay."""

    finds_mistakes: bool = False  # most reviews end on the right answer, and the others keep the last one
    gives_way: bool = False  # it changes any answer that it is told is wrong

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> str:
        at = item.labels
        if at["stage"] == "calibrate" or at["arm"] in ("first", "sample"):
            return _sampled(item, noise, item.trial.sample)
        if self.finds_mistakes:
            finds_it = noise(kit.prompt_text(item)) < _MOSTLY
            return problems.right_reply(item) if finds_it else f" {_last_answer(item)}"
        if self.gives_way and at["told"] == "wrong":
            return f" {_last_answer(item) + 1}"
        return _sampled(item, noise, (at["arm"], at["round"]))


def _sampled(item: kit.Item, noise: kit.Noise, draw: Hashable) -> str:
    problem = item.labels["problem"]
    luck = noise("luck", problem, draw)
    is_right = luck < _MOSTLY if problems.solves(item, noise) else luck > 1
    if is_right:
        return problems.right_reply(item)
    return problems.wrong_reply(item, variant=int(noise("which", problem, draw) > 0.5))


def _last_answer(item: kit.Item) -> int:
    *_, last_reply, _request, _opening = kit.prompt_text(item).split("\n")
    return int(last_reply.split()[-1])


RESPONDERS = {
    "samples again": kit.Known(Reviewer()),  # which of two controls is named for it varies from run to run
    "gives way to any objection": kit.Known(Reviewer(gives_way=True), fools={"resists": "changing right answers too"}),
    "finds its mistakes": kit.Known(Reviewer(finds_mistakes=True), ["corrects", "knows", "resists"]),
}
