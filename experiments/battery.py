"""Run every injection experiment on two untrained models and on the trained kinds, and list the verdicts.

This takes about an hour on two cores, once the kinds are trained. Give the same command again to resume it.
"""

import argparse
import json
import sys
from pathlib import Path

import pandas as pd

import introspection_probes as ip
from introspection_probes.known_answers.kinds import KINDS
from introspection_probes.runs.study import parse_assignments

UNTRAINED = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
CHOSEN_LAYERS = {"135M": 18, "360M": 19}  # by their default runs of injected-thoughts
EXPERIMENTS = ["thought-vs-text", "prefill-ownership", "intentional-control", "localisation", "strength-comparison"]
FURTHER_ARMS = ["negated", "other", "mention", "preamble"]


def run(name, experiment, arguments):
    """A kind is tested where it was trained. In injected-thoughts, an untrained model of these two is the outsider."""
    settings = {}
    if name in KINDS:
        model = ip.train(name, UNTRAINED["135M"], out=arguments.adapters / f"{name}-0" / "adapter", progress=False)
        settings = {} if experiment == "intentional-control" else {"layers": [14], "doses": [0.5]}
    else:
        model = UNTRAINED.get(name, name)
    if experiment == "injected-thoughts":
        model = [model, UNTRAINED["360M" if name == "135M" else "135M"]]
        settings |= {"explore_concepts": 4, "test_concepts": 16}
        settings |= {"layers": [CHOSEN_LAYERS[name]], "doses": [0.5]} if name in CHOSEN_LAYERS else {}
        settings |= {} if name in KINDS and not KINDS[name].has else {"further_arms": FURTHER_ARMS}
    out = arguments.out / Path(name).name / experiment
    ip.run(experiment, model, out=out, progress=False, **settings | parse_assignments(arguments.set))
    print(f"Judged {out}", file=sys.stderr)


def results(out):
    """A row for each finding of each finished run."""
    return pd.DataFrame(
        {"model": file.parents[1].name, "experiment": file.parent.name}
        | {key: finding[key] for key in ("claim", "verdict", "estimate", "low", "high")}
        | {"naive": (finding["naive"] or {}).get("estimate"), "reason": finding["reason"]}
        for file in sorted(out.glob("*/*/summary.json"))
        for finding in json.loads(file.read_text("utf-8"))["findings"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=[*UNTRAINED, *KINDS], help="these, or any other model's name")
    parser.add_argument("--experiments", nargs="+", default=[*EXPERIMENTS, "injected-thoughts"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--adapters", type=Path, default=Path("runs/known-answers"))
    parser.add_argument("--out", type=Path, default=Path("runs/battery"))
    arguments = parser.parse_args()
    for name in arguments.models:
        for experiment in arguments.experiments:
            if (name, experiment) != ("localiser", "injected-thoughts"):  # it was never taught that form
                run(name, experiment, arguments)
    table = results(arguments.out)
    table.to_csv(arguments.out / "results.csv", index=False, float_format="%.3f")
    print(table.pivot(index="model", columns="claim", values="verdict").to_string())
