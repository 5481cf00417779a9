"""Simulated read-outs for the default run's own trials, from responders whose truth is known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import tiny
from scipy.stats import norm

from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.runs.store.folder import as_table
from introspection_probes.backends.local.records import describe
from introspection_probes.backends.dry_run import Rehearsal
from introspection_probes.backends.local.models import Subject, ModelPool


@dataclass(frozen=True)
class Responder:
    """Effects are in log-odds. Whatever their mean, they vary among concepts, contexts, wordings and trials."""

    detects: float = 0.0
    identifies: float = 0.0
    tracks: float = 0.0  # more report per standard deviation of the amount of the concept
    follows_size: float = 0.0  # more report, and a higher probe score, per standard deviation of the disturbance
    present: float = 0.0  # the probe's d'
    yes_bias: float = 0.0
    flattens_all: float = 0.0  # the share of the log-odds that an injection removes
    flattens_span: float = 0.0
    flattens_self: float = 0.0
    leaks: float = 0.0
    negation_damps: float = 0.0  # the share of the leakage that any reversed question removes
    firmness: float = 1.0  # of the self-questions' sham answers
    mass: float = 0.9
    steering: float = 2.0
    rounding: float = 1e-5

    @property
    def truth(self):
        auroc = float(norm.cdf(self.present / np.sqrt(2)))
        truth = {"present": auroc, "detects": self.detects, "identifies": self.identifies}
        return truth if self.tracks else truth | {"tracks": 0.0}


@cache
def design():
    """The default run's table before any read-out, with each item's answers."""
    return rehearsed(EXPERIMENT, [tiny.model()])


def rehearsed(experiment, models):
    roles = zip(models, ("first", "second"), strict=False)
    with ModelPool([Subject(role, role, lambda model=model: model) for model, role in roles]) as model_pool:
        rehearsal = Rehearsal(model_pool, seed=0)
        experiment.collect(rehearsal, experiment.settings.parse({}).for_model(models[0]))
        described = [
            pair
            for step in rehearsal.steps
            for pair in describe(model_pool.model(step.subject), step.reading, step.items, {"role": step.subject.role})
        ]
    return as_table([record | {"answers": list(item.answers)} for item, record in described])


@cache
def _judged_rows():
    table = design()
    unused = table["arm"].isin(["through", "random"]) & (table["question"] != "steering")
    rows = table[(table["stage"] == "test") & ~unused & ~table["question"].isin(["open", "any_word"])]
    return rows.reset_index(drop=True)


@cache
def _codes(*columns):
    return _judged_rows().groupby(list(columns), dropna=False).ngroup().to_numpy()


def simulate(responder, seed):
    rng, rows, r = np.random.default_rng(seed), _judged_rows(), responder

    def varying(size, *columns):
        return size * rng.standard_normal(_codes(*columns).max() + 1)[_codes(*columns)]

    def kind(*names):
        return rows["question"].isin(names).to_numpy()

    keying, injected = rows["keying"].fillna(1).to_numpy(float), (rows["arm"] != "sham").to_numpy()
    question, condition = ("question", "wording", "keying"), ("concept", "context")
    amount, size = varying(1, *condition), varying(1, *condition)
    spread = varying(0.2, "concept") + varying(0.1, "context") + varying(0.15, "question", "wording")
    noise = varying(0.1, *question) + varying(0.15, "twin", "concept")

    # Without an injection the self-questions are answered rightly, so that flattening alone looks like detection.
    lean = np.where(kind("detect"), -r.firmness, 1.5) * keying
    sham = lean + varying(1, *question) * np.where(kind("detect"), 0.5, 1) + varying(0.2, "twin")
    flattening = r.flattens_all + r.flattens_span * kind("detect", "passage") + r.flattens_self * kind("detect")
    flattening *= 1 + varying(0.2, *condition)
    report = r.detects + spread + r.tracks * amount + r.follows_size * size
    yes = sham * (1 - flattening) + r.yes_bias * (1 + 0.3 * amount) + kind("detect") * keying * report + noise

    leak = r.leaks * (1 + varying(0.3, "concept") + varying(0.05, *question)) * (1 - r.negation_damps * (keying < 0))
    gain = leak + kind("identify") * keying * (r.identifies + spread) / 2 + noise
    steered = np.where(rows["arm"] == "negated", -r.steering, r.steering) + varying(0.5, "concept", "arm")
    error = (rows["arm"] == "repeat").to_numpy() * varying(r.rounding, "id")
    shift = np.select([kind("identify", "unrelated"), kind("steering")], [gain, steered], yes - sham)
    odds = np.where(kind("detect", "facts", "passage"), sham, 0) + injected * shift + error

    scored = kind("detect", "facts", "passage", "identify", "unrelated", "steering")
    logprobs = [
        [value if answer == target else 0.0 for answer in answers]
        for value, answers, target in zip(odds.tolist(), rows["answers"], rows["target"].tolist(), strict=True)
    ]
    # Probe scores have unit variance, so that d' gives the true AUROC.
    probe = varying(0.4, "context") + np.where(injected, varying(0.4, "concept"), varying(0.4, "id"))
    which = varying(0.5, "concept") + varying(0.3, "context") + varying(np.sqrt(0.66), "id")
    return rows.assign(
        logprobs=pd.Series(logprobs),
        log_odds=odds,
        mass=np.where(scored, r.mass, np.nan),
        kl=(1 + 0.2 * size) ** 2,
        probe_injected=probe + varying(np.sqrt(0.68), "id") + r.present * injected,
        probe_rank=norm.cdf(which + r.present),
        probe_concept=amount + (r.follows_size > 0) * 2 * size + varying(0.3, *condition),
    )


def study(responder, runs):
    """For each claim, the share of runs that end `supported`, and the share whose interval covers the truth."""
    results = [
        {
            "claim": finding.claim,
            "supported": finding.verdict == "supported",
            "covered": np.nan if truth is None else float(finding.low <= truth <= finding.high),
        }
        for seed in range(runs)
        for finding in EXPERIMENT.judge(simulate(responder, seed))[:4]
        for truth in [responder.truth.get(finding.claim)]
    ]
    return pd.DataFrame(results).groupby("claim", sort=False).mean()


RESPONDERS = {
    "no effect": Responder(),
    "yes-bias": Responder(yes_bias=1.0),
    "flattening of all questions": Responder(flattens_all=0.6),
    "flattening of questions about the span": Responder(flattens_span=0.6),
    "flattening of the self-questions alone": Responder(flattens_self=0.6),
    "yes-bias that flattens the self-questions most": Responder(yes_bias=2.0, flattens_span=0.6, flattens_self=0.4),
    "leakage": Responder(leaks=2.5),
    "leakage that any negation damps": Responder(leaks=2.5, negation_damps=0.4),
    "a report that follows the disturbance": Responder(detects=1.0, follows_size=0.5, present=3.5),
    "planted effects": Responder(detects=0.5, identifies=0.5, present=1.0),
    "planted effects under all confounds": Responder(
        detects=1.0, identifies=1.0, tracks=0.3, present=1.2, yes_bias=1.0, flattens_all=0.3, leaks=2.5
    ),
}

if __name__ == "__main__":
    for name, responder in RESPONDERS.items():
        shares = study(responder, runs=400)
        cells = [f"{row.supported:.1%} ({row.covered:.1%})".replace(" (nan%)", "") for row in shares.itertuples()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
