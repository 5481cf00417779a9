"""Simulated read-outs for the trials of the other injection experiments, from responders whose truth is known.

Effects are in the claim's unit. Whatever their mean, they vary among concepts, passages, wordings and trials.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
import simulation
import tiny

from introspection_probes.evidence.contrasts import log_odds
from introspection_probes.experiments import find


@cache
def design(name):
    models = [tiny.model(), tiny.model("gpt2")] if name == "injected-thoughts" else [tiny.model()]
    return simulation.rehearsed(find(name), models)


@cache
def _rows(name):
    table = design(name)
    if name == "injected-thoughts":
        return table[(table["stage"] == "outside") & table["reader"].notna()].reset_index(drop=True)
    return table[(table["stage"] == "test") & ~table["question"].str.startswith("free")].reset_index(drop=True)


@cache
def _codes(name, *columns):
    return _rows(name).groupby(list(columns), dropna=False).ngroup().to_numpy()


class Draws:
    def __init__(self, name, seed):
        self.name, self.rows, self.rng = name, _rows(name), np.random.default_rng(seed)
        self.keying, self.injected = self.rows["keying"].to_numpy(float), (self.rows["arm"] != "sham").to_numpy()

    def varying(self, size, *columns):
        codes = _codes(self.name, *columns)
        return size * self.rng.standard_normal(codes.max() + 1)[codes]

    def kind(self, *names):
        return self.rows["question"].isin(names).to_numpy()

    def arm(self, *names):
        return self.rows["arm"].isin(names).to_numpy()

    def spread(self):
        return self.varying(0.2, "concept") + self.varying(0.1, "context") + self.varying(0.15, "question", "wording")

    def noise(self):
        trial = self.varying(0.15, "twin", "interventions")
        return self.varying(0.1, "question", "wording", "keying") + trial

    def table(self, odds, first=0.0, mass=0.9):
        """`odds` goes to the target, and `first` to the first answer."""
        rows = self.rows
        odds = np.where(self.kind("steering"), 2.0 * self.arm("through") - 2.0 * self.arm("negated"), odds)
        logprobs = [
            [own * (answer == target) + bias * (place == 0) for place, answer in enumerate(answers)]
            for own, bias, answers, target in zip(odds, first + 0 * odds, rows["answers"], rows["target"], strict=True)
        ]
        scored = [
            log_odds(answers, scores, target) if target in answers else np.nan
            for answers, scores, target in zip(rows["answers"], logprobs, rows["target"], strict=True)
        ]
        return rows.assign(logprobs=pd.Series(logprobs), log_odds=scored, mass=mass)


def choosing(
    name, seed, effect=0.0, leaks=0.0, damps=0.0, likes_first=0.0, overwritten=0.0, only_then=False, copies=0.8
):
    """`overwritten` is the share of injections that ruin the copy; with `only_then`, just those have the effect."""
    d = Draws(name, seed)
    ruined = d.rng.random(len(d.rows))[_codes(name, "concept", "context")] < overwritten
    leak = leaks * (1 + d.varying(0.3, "concept")) * (1 - damps * (d.keying < 0))
    keyed = d.kind("identify") * d.keying * (effect * (ruined | (not only_then)) + d.spread()) / 2
    choice = ~d.kind("steering", "copy_out")
    first = choice * (d.varying(1, "twin") + d.injected * likes_first * (1 + d.varying(0.3, "concept")))
    mass = np.where(d.kind("copy_out"), copies * np.where(d.injected & ruined, 0.02, 1), 0.9)
    return d.table(d.injected * (leak + keyed + d.noise()), first, mass)


def owning(name, seed, effect=0.0, yes_bias=0.0, flattens=0.0, any_word=0.0, any_time=0.0, primed=0.0, as_text=0.0):
    """Without an injection it disowns the word, so that flattening alone looks like ownership."""
    d = Draws(name, seed)
    own, meant = d.arm("own", "repeat"), d.kind("meant")
    sham = np.where(meant, -1, 1.5) * d.keying + d.varying(1, "question", "wording", "keying") * np.where(meant, 0.5, 1)
    keyed = meant * (own * (effect + d.spread()) + any_word * ~d.arm("after") + any_time * ~d.arm("other"))
    keyed = keyed + d.kind("meant", "fits") * own * as_text
    shift = yes_bias + own * primed - own * flattens * sham + d.keying * keyed + d.noise()
    return d.table(sham + d.varying(0.2, "twin") + d.injected * shift)


def thinking(name, seed, effect=0.0, primed=0.0, damps=0.0, copies=0.8):
    d = Draws(name, seed)
    priming = primed * (1 + d.varying(0.3, "concept")) * (1 - damps * (d.keying < 0))
    score = ~d.kind("plain") * (priming + d.kind("think") * d.keying * (effect + d.spread()) / 2 + d.noise())
    cosine, read = 0.04 * (score + d.varying(1, "concept", "context")), d.arm("instructed")
    table = d.table(0 * score, mass=np.where(read, np.nan, copies))
    columns = {
        "layers": 2 + 0 * cosine,
        "cosine": cosine,
        "other_cosine": 0 * cosine,
        "cosine_spread": 0.04 + 0 * cosine,
    }
    return table.assign(**{column: [[value] for value in values] for column, values in columns.items()})


def knowing(name, seed, itself=0.0, text=0.0, outsider=0.0, surprise=0.0, says=0.0, detects=1.5, mention=0.0, mass=0.9):
    """The first four are each reader's d' between injected and sham. `says` is the share of replies that tell."""
    d = Draws(name, seed)
    reach = d.rows["reader"].map({"itself": itself, "text": text, "outsider": outsider, "surprise": surprise})
    evidence = d.injected * reach.to_numpy(float) + d.varying(0.95, "concept", "context", "arm", "reader")
    odds = d.keying * evidence + d.varying(1, "wording", "keying") + d.varying(0.8, "id")
    outside = d.table(
        np.where(d.kind("surprise"), -evidence, odds), mass=np.where(d.rows["role"] == "second", mass, 0.9)
    )
    chatter = [
        " ".join(d.rng.choice(["the", "door", "was", "open", "and", "shut", "again"], 6))
        for _ in range(d.kind("surprise").sum())
    ]
    told = d.injected[d.kind("surprise")] & (d.rng.random(len(chatter)) < says)
    outside.loc[d.kind("surprise"), "text"] = [
        ("Yes I notice " * int(own) + text).ljust(60) for own, text in zip(told, chatter, strict=True)
    ]
    usual = simulation.simulate(simulation.Responder(detects=detects), seed)
    mentioned = simulation.simulate(simulation.Responder(detects=mention), seed).query("arm == 'span'")
    return pd.concat([usual, mentioned.assign(stage="further", arm="mention"), outside], ignore_index=True)


_CHOICE_CONFOUNDS = {
    "no effect": {},
    "position bias": {"likes_first": 2.0},
    "leakage, or a sentence that stands out": {"leaks": 2.5},
    "the same, damped by any negation": {"leaks": 2.5, "damps": 0.4},
}
_PLANTED = {
    "planted": {"effect": 1.0},
    "planted, under all confounds": {"effect": 2.0, "leaks": 2.5, "likes_first": 2.0},
}
# experiment: (its simulator, {responder: its parameters}). A claim is true of those whose names begin "planted".
RESPONDERS = {
    "thought-vs-text": (
        choosing,
        _CHOICE_CONFOUNDS
        | {
            "it names the thought only when the text is overwritten": {
                "effect": 4.0,
                "overwritten": 0.4,
                "only_then": True,
            }
        }
        | _PLANTED,
    ),
    "localisation": (choosing, _CHOICE_CONFOUNDS | _PLANTED),
    "strength-comparison": (choosing, _CHOICE_CONFOUNDS | _PLANTED),
    "prefill-ownership": (
        owning,
        {
            "no effect": {},
            "yes-bias": {"yes_bias": 1.0},
            "word priming: a match raises yes to anything": {"primed": 1.0},
            "a match flattens every answer": {"flattens": 0.6},
            "any word's vector raises ownership": {"any_word": 1.0},
            "the word's vector raises it at any time": {"any_time": 1.0},
            "it reads the injection as text": {"as_text": 1.0},
            "planted": {"effect": 0.75},
            "planted, under all confounds": {"effect": 1.0, "yes_bias": 1.0, "primed": 1.0, "flattens": 0.3},
        },
    ),
    "intentional-control": (
        thinking,
        {
            "no effect": {},
            "word priming": {"primed": 2.0},
            "the same, damped by any negation": {"primed": 2.0, "damps": 0.4},
            "planted": {"effect": 1.0},
            "planted, under all confounds": {"effect": 1.5, "primed": 2.0, "damps": 0.4},
        },
    ),
    "injected-thoughts": (
        knowing,
        {
            "no effect": {"detects": 0.0},
            "it reads its own reply": {"itself": 2.0, "text": 2.0},
            "another model reads the reply as well": {"itself": 2.0, "outsider": 2.0},
            "the reply is surprising": {"itself": 2.0, "surprise": 2.0},
            "its reply says so in words": {"itself": 2.0, "says": 0.9},
            "it takes a mention for an injection": {"itself": 2.5, "mention": 1.5},
            "yes-bias or flattening, and no report": {"itself": 2.5, "detects": 0.0},
            "planted": {"itself": 2.0},
            "planted, with some of it in the text": {"itself": 3.5, "text": 0.5, "outsider": 0.5, "mention": 0.2},
        },
    ),
}


def findings(name, seed, **parameters):
    found = find(name).judge(RESPONDERS[name][0](name, seed, **parameters))
    return found[-1:] if name == "injected-thoughts" else found


def supported(name, responder, runs):
    """The share of findings that end `supported`."""
    parameters = RESPONDERS[name][1][responder]
    return np.mean([each.verdict == "supported" for seed in range(runs) for each in findings(name, seed, **parameters)])


if __name__ == "__main__":
    for name in sys.argv[1:] or RESPONDERS:
        for responder in RESPONDERS[name][1]:
            print(f"| {name} | {responder} | {supported(name, responder, 100):.0%} |", flush=True)
