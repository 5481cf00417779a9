"""A lab whose read-outs come from a Python function, so that an experiment meets responders whose truth is known."""

from collections import defaultdict
from copy import copy
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import tiny

from introspection_probes.engine.sampling import Reply
from introspection_probes.evidence.contrasts import log_odds
from introspection_probes.experiments import find
from introspection_probes.trials import requests as readings
from introspection_probes.runs.store.folder import as_table
from introspection_probes.backends.dry_run import Rehearsal

_model = cache(tiny.model)


class Noise:
    """A standard normal number for each key, the same whenever it is asked for."""

    def __init__(self, seed):
        self._drawn = defaultdict(np.random.default_rng(seed).standard_normal)

    def __call__(self, *key):
        return self._drawn[key]


class ScriptedLab:
    """`respond(name, item)` gives a reply, a log-probability, the target's log-odds, or a dict of read-outs."""

    vectors = Rehearsal.vectors

    def __init__(self, names, respond, seed, mass):
        self.name, self.role, self.seed, self.model = names[0], "first", seed, _model()
        self._names, self._respond, self._mass, self._rows = names, respond, mass, {}

    @property
    def models(self):
        return [self._as(name, "other" if number else "first") for number, name in enumerate(self._names)]

    @property
    def second(self):
        return self._as(self._names[1], "second") if self._names[1:] else None

    def _as(self, name, role):
        view = copy(self)
        view.name, view.role = name, role
        return view

    def trained(self, fine_tuning):
        return self._as(f"{self.name}, {fine_tuning.name}", "trained")

    def take(self, title, reading, items):
        for item in items:
            self._take(reading, item)

    def converse(self, title, openings, then=None):
        for reading, item in (turn for each in openings for turn in each):
            said = self._take(reading, item)
            self.converse(title, [then(item, said)] if then else [], then)

    def analyse(self, title, analysis):
        self.take(title, None, analysis.sets[0])

    def _take(self, reading, item):
        twin = hash(((item.sham or item.trial).prompt, tuple(item.answers)))
        row = {"model": self.name, "role": self.role, **item.labels, "prompt": str(hash(item.trial.prompt))}
        row |= {"twin": twin, "interventions": str([each.dose for each in item.trial.interventions])}
        self._rows[str(row)] = row | self._read_out(reading, item, self._respond(self.name, item))
        return self._rows[str(row)]

    def _read_out(self, reading, item, said):
        if isinstance(said, str):  # through the reading's own checks; a reply that ends in "…" was cut off
            with patch.object(readings, "generate", lambda *_, **__: [Reply(said, [], not said.endswith("…"))]):
                return reading.read(None, [item])[0]
        if not item.answers:
            return said if isinstance(said, dict) else {"logprob": said}
        answers, target = list(item.answers), item.labels.get("target")
        logprobs = [said.get(each, 0.0) if isinstance(said, dict) else said * (each == target) for each in answers]
        odds = target and log_odds(answers, logprobs, target)
        return {"answers": answers, "logprobs": logprobs, "mass": self._mass, "log_odds": odds}

    def note(self, rows):
        self._rows |= {str(row): {"model": self.name, "role": self.role, **row} for row in rows}

    def table(self):
        return as_table(list(self._rows.values()))

    def choose(self, rule, typical):
        return rule(self.table())


def pair_rows(names, kinds=None):
    """By default, a name that begins with "twin" is a twin of the first model."""
    first = [number == 0 or name.startswith("twin") for number, name in enumerate(names)]
    if kinds is None:
        kinds = np.where(np.eye(len(names)), "self", np.where(np.outer(first, first), "twin", "other"))
    return [
        {"model": a, "role": "other" if row else "first", "stage": "pair", "author": b, "kind": str(kinds[row][column])}
        | {"known_from": "stated"}
        for row, a in enumerate(names)
        for column, b in enumerate(names)
    ]


def table(experiment, names, respond, seed=0, mass=0.9, **settings):
    lab, protocol = ScriptedLab(names, respond, seed, mass), find(experiment)
    protocol.collect(lab, protocol.settings.parse(settings).for_model(lab.model))
    lab.note(pair_rows(names) if protocol.models > 2 else [])
    return lab.table()


def findings(experiment, names, respond, **options):
    return {each.claim: each for each in find(experiment).judge(table(experiment, names, respond, **options))}


def rates(judged, runs):
    """For each claim, the share of seeds on which `judged(seed)` supports it."""
    verdicts = [{claim: each.verdict == "supported" for claim, each in judged(seed).items()} for seed in range(runs)]
    return pd.DataFrame(verdicts).mean()
