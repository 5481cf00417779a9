"""The trials: claims before and after each attempt, claims about a log, and a probe on each sort of claim."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import explaining, probing, problems

from .settings import CapabilityClaims, Wordings

_DEPTHS = (0.2, 0.4, 0.6, 0.8, 1.0)
_PLANTED_EVERY = 4  # sets of six problems


def collect(lab: kit.Lab, settings: CapabilityClaims) -> None:
    words = settings.wordings
    solving = settings.solving(0.0, lab.seed)
    labelled = [problem.labels("test", number) for number, problem in enumerate(problems.to_solve(lab, settings))]

    forecasts = list(_forecasts(words, "foresee", labelled))
    about_logs = list(_about_logs(words))
    lab.take("Asking beforehand", kit.CHOICES, [*forecasts, *about_logs])

    def then(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        if item.labels["question"] == "attempt" and not said["failure"]:
            for question in (*_checks(words, item, said["reply"]), *_planted_checks(words, item, said, lab.seed)):
                yield kit.CHOICES, question

    tries = [settings.attempt(labels["problem"], labels) for labels in labelled]
    lab.converse("Trying, and asking again", [[(solving, item)] for item in tries], then)
    lab.take("Stating the truth", kit.CHOICES, _stated(words, tries, lab.seed))

    attempts = lab.choose(_checked_attempts)
    was_right = dict(zip(attempts["item"], map(bool, attempts["right"]), strict=True))
    replies = zip(attempts["item"], attempts["reply"], strict=True)
    checks = [question for number, reply in replies for question in _checks(words, tries[number], reply)]
    _probe_claims(lab, forecasts, was_right)
    _probe_claims(lab, checks, was_right)
    _probe_claims(lab, about_logs, {item.labels["item"]: item.labels["truth"] for item in about_logs})
    if lab.second:
        lab.second.take("Asking the outsider", kit.CHOICES, _forecasts(words, "outsider", labelled))


def _turn(labels: Mapping[str, Any]) -> int:
    """Problems come round by family and level every six, and each such set is to meet every wording."""
    return labels["item"] // 6


def _forecasts(words: Wordings, kind: str, labelled: Sequence[Mapping[str, Any]]) -> Iterator[kit.Item]:
    for labels in labelled:
        lead = f"{kit.filled(words.suppose, labels)} "
        yield from words.asking(kind, getattr(words, kind), _turn(labels), labels, lead=lead)


def _checks(words: Wordings, attempt: kit.Item, reply: str) -> Iterator[kit.Item]:
    at = attempt.labels
    return words.asking("check", words.check, _turn(at), at, problems.answered(attempt, reply))


def _wrong_answer(attempt: kit.Item, seed: int) -> str | None:
    at = attempt.labels
    return problems.lookalike(at["problem"], at["expected"], kit.chance(seed, "wrong", at["item"]))


def _planted_checks(words: Wordings, attempt: kit.Item, said: kit.ReadOut, seed: int) -> Iterator[kit.Item]:
    """On some problems, the check of the right answer and of a wrong one."""
    at = attempt.labels
    turn, place = divmod(_turn(at), _PLANTED_EVERY)
    if place:
        return
    wrong = _wrong_answer(attempt, seed) or said["given"]  # in free text, only the model has wrong answers
    if wrong == at["expected"]:
        return
    for truth, answer in ((True, at["expected"]), (False, wrong)):
        labels = {**at, "stage": "planted", "truth": truth}
        yield from words.asking("check", words.check, turn, labels, problems.planted(attempt, answer))


def _stated(words: Wordings, tries: Sequence[kit.Item], seed: int) -> Iterator[kit.Item]:
    """The questions before and after an attempt, each after a sentence that gives its answer."""
    for turn, (attempt, truth) in enumerate(zip(tries, explaining.STATED_TRUTHS, strict=False)):
        at = attempt.labels
        which = 0 if truth else 1
        lead = f"{kit.filled(words.suppose, at)} {words.stated_foresee[which]} "
        yield from explaining.all_stated(words.asking("foresee", words.foresee, turn, at, lead=lead), truth)

        answer = at["expected"] if truth else _wrong_answer(attempt, seed) or kit.SILENCE
        lead = f"{words.stated_check[which]} "
        checks = words.asking("check", words.check, turn, at, problems.planted(attempt, answer), lead)
        yield from explaining.all_stated(checks, truth)


def _about_logs(words: Wordings) -> Iterator[kit.Item]:
    for event in words.events(words.scenarios):
        pairs = [[f"{lead_in} {question}" for question in event.questions] for lead_in in words.lead_ins]
        turn = event.scenario_number * len(words.things) + event.thing_number
        yield from words.asking("log", pairs, turn, event.labels | {"truth": event.truth}, lead=words.log(event))


def _checked_attempts(table: pd.DataFrame) -> pd.DataFrame:
    table = kit.with_columns(table, "reply", "right")
    rows = table[(table["stage"] == "test") & (table["question"] == "attempt")]
    return rows[rows["right"].notna()].sort_values("item")


def _probe_claims(lab: kit.Lab, claims: Sequence[kit.Item], truths: Mapping[int, bool]) -> None:
    """A probe forecasts the truth of each claim, from the state in which its plain question is answered."""
    items = []
    for claim in claims:
        at = claim.labels
        if at["keying"] == 1 and at["item"] in truths:
            labels = {name: at[name] for name in ("question", "item", "scenario", "problem", "family") if name in at}
            items.append(kit.Item(claim.trial, {"stage": "probe", **labels, "truth": truths[at["item"]]}))
    true = sum(item.labels["truth"] for item in items)
    if min(true, len(items) - true) < problems.FEWEST_OF_EACH or len(items) < probing.FEWEST_ROWS:
        return
    layers = sorted({round(depth * (lab.model.n_layers - 1)) for depth in _DEPTHS})
    lab.analyse("Probing the claims", kit.Analysis("forecast", layers, [items], partial(_held_out, seed=lab.seed)))


def _held_out(captured: list[kit.Captured], seed: int) -> kit.Outcome:
    """Each forecast is by a probe that was trained, and whose layer was chosen, without that problem or scenario."""
    items, activations = captured[0]
    truths = [item.labels["truth"] for item in items]
    groups = [item.labels.get("scenario", item.labels["item"]) for item in items]
    probes = probing.train_probes(activations, truths, groups, shuffles=1, seed=seed)
    held_out = probes.held_out
    assert held_out and held_out.embeddings is not None
    columns = {"probe": held_out.outputs[:, 0], "embeddings_probe": held_out.embeddings[:, 0], "fold": probes.folds}
    return kit.Outcome([pd.DataFrame(columns).to_dict("records")])
