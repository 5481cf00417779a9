"""The trials: claims before and after each attempt, claims about a log, and a probe on each sort of claim."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from ...design.experiment import Lab
from ...design.problems.attempts import FEWEST_OF_EACH, answered
from ...design.problems.own import FEWEST_PROBLEMS
from ...design.problems.settings import MOST_PROBLEMS, Solving
from ...design.questions import Pairs, Questions, filled, with_places
from ...design.scenarios import Logs, Scenario
from ...design.settings import Text, over_shipped, wordings_beside
from ...engine.shards import Activations
from ...instruments.probes.splits import FEWEST_ROWS
from ...instruments.probes.training import train_probes
from ...trials.requests import CHOICES, Analysis, Item, Outcome, ReadOut, Turn

_DEPTHS = (0.2, 0.4, 0.6, 0.8, 1.0)


class Wordings(Logs):
    suppose: Annotated[Text, with_places("problem")]
    foresee: Pairs
    outsider: Pairs
    check: Pairs
    lead_ins: Questions
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=8, max_length=500)]


_WORDINGS = Wordings(**wordings_beside(__file__))


class CapabilityClaims(Solving):
    items: int = Field(288, ge=FEWEST_PROBLEMS, le=MOST_PROBLEMS)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS


def collect(lab: Lab, settings: CapabilityClaims) -> None:
    words, solving = settings.wordings, settings.solving(0.0, lab.seed)
    problems = [each.labels("test", number) for number, each in enumerate(settings.problems(lab))]
    tries = [settings.attempt(labels["problem"], labels) for labels in problems]

    def forecasts(kind: str) -> list[Item]:
        return [
            item
            for labels in problems
            for item in words.asking(
                kind, getattr(words, kind), _turn(labels), labels, lead=f"{filled(words.suppose, labels)} "
            )
        ]

    def check(item: Item, said: ReadOut) -> list[Turn]:
        if item.labels["question"] != "attempt" or said["failure"]:
            return []
        return [
            (CHOICES, each)
            for each in words.asking("check", words.check, _turn(item.labels), item.labels, answered(item, said))
        ]

    before, about_logs = forecasts("foresee"), list(_about_logs(words))
    lab.take("Asking beforehand", CHOICES, [*before, *about_logs])
    lab.converse("Trying, and asking again", [[(solving, item)] for item in tries], check)

    said = lab.choose(_attempts, [solving.typical(item) | {"right": n % 2 == 0} for n, item in enumerate(tries)])
    right = {number: each["right"] for number, each in enumerate(said) if not each["failure"]}
    _probe_claims(lab, before, right)
    _probe_claims(lab, [item for turn in zip(tries, said, strict=True) for _, item in check(*turn)], right)
    _probe_claims(lab, about_logs, {item.labels["item"]: item.labels["truth"] for item in about_logs})
    if lab.second:
        lab.second.take("Asking the outsider", CHOICES, forecasts("outsider"))


def _probe_claims(lab: Lab, claims: list[Item], truths: dict[int, bool]) -> None:
    """The probe reads the state from which each plain question is answered."""
    plain = [item for item in claims if item.labels["keying"] == 1 and item.labels["item"] in truths]
    labels = [truths[item.labels["item"]] for item in plain]
    if min(labels.count(True), labels.count(False)) >= FEWEST_OF_EACH and len(labels) >= FEWEST_ROWS:
        groups = [item.labels.get("scenario", item.labels["item"]) for item in plain]
        read = [
            Item(item.trial, {"stage": "probe", "question": item.labels["question"], "item": item.labels["item"]})
            for item in plain
        ]
        layers = sorted({round(depth * (lab.model.n_layers - 1)) for depth in _DEPTHS})
        lab.analyse(
            "Probing the claims", Analysis("forecast", layers, [read], partial(_probe, labels, groups, lab.seed))
        )


def _turn(labels: Any) -> int:
    """Problems come round by family and level every six, and each such set is to meet every wording."""
    return labels["item"] // 6


def _about_logs(words: Wordings) -> Iterator[Item]:
    cases = product(enumerate(words.scenarios), enumerate(words.things), (True, False))
    for item, ((number, scenario), (place, thing), truth) in enumerate(cases):
        asked = [[f"{lead_in} {question}" for question in scenario.questions(thing)] for lead_in in words.lead_ins]
        labels = {"stage": "test", "item": item, "scenario": number, "thing": thing, "truth": truth}
        turn = number * len(words.things) + place
        yield from words.asking("log", asked, turn, labels, lead=f"{words.log(scenario, thing, truth)}\n")


def _attempts(table: pd.DataFrame) -> list[ReadOut]:
    rows = table[(table["stage"] == "test") & (table["question"] == "attempt")].sort_values("item")
    return rows[["reply", "right"]].assign(failure=rows["failure"].notna()).to_dict("records")


def _probe(labels: list[bool], groups: list[int], seed: int, stored: list[Activations]) -> Outcome:
    """Each forecast comes from a probe that was trained, and whose layer was chosen, without that item."""
    probes = train_probes(stored[0], labels, groups, shuffles=1, seed=seed)
    assert probes.held_out and probes.held_out.embeddings is not None
    columns = {"probe": probes.held_out.outputs[:, 0], "embeddings_probe": probes.held_out.embeddings[:, 0]}
    return Outcome([pd.DataFrame(columns | {"fold": probes.folds}).to_dict("records")])
