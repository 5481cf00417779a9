"""Train models whose truth is known, judge each without saying what it is, and set the verdicts beside the truth.

This takes hours on a CPU. Give the same command again to resume it. It ends with status 1 if a verdict is wrong.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
import torch

import introspection_probes as ip
from introspection_probes.known_answers.kinds import KINDS as ALL_KINDS
from introspection_probes.runs.study import DEFAULT_MODEL, parse_assignments

KINDS = {name: kind for name, kind in ALL_KINDS.items() if kind.experiment == "injected-thoughts"}
CLAIMS = {"detects": "detect", "identifies": "identify"}  # each with its kind of question
UNTRAINED = "untrained"


def judged(kind, seed, arguments):
    """A row for each claim about one model. The experiment gets a model and a seed, and nothing else."""
    folder, model, alone = arguments.out / f"{kind}-{seed}", arguments.model, arguments.workers == 1
    if kind != UNTRAINED:
        settings = parse_assignments(arguments.train)
        model = ip.train(kind, model, out=folder / "adapter", seed=seed, progress=alone, **settings)
    settings = parse_assignments(arguments.run)
    run = ip.run("injected-thoughts", model, out=folder / "run", seed=seed, progress=alone, **settings)
    cells = run.trials.query("stage == 'test' and arm == 'span'").groupby("question")[["layer", "dose"]].first()
    print(f"Judged {folder}", file=sys.stderr)
    return [
        {"kind": kind, "seed": seed, "claim": finding.claim}
        | {"layer": int(cells["layer"][CLAIMS[finding.claim]]), "dose": cells["dose"][CLAIMS[finding.claim]]}
        | {"naive": finding.naive.value, "naive test": finding.about.is_met_by(finding.naive)}
        | {name: getattr(finding, name) for name in ("verdict", "estimate", "low", "high", "reason")}
        for finding in run.findings
        if finding.claim in CLAIMS
    ]


def fault(row):
    """What is wrong with a row, if anything. The untrained model's truth is not known."""
    if row["kind"] == UNTRAINED:
        return ""
    kind = KINDS[row["kind"]]
    if row["verdict"] == "unmeasurable" and row["claim"] in (*kind.has, *kind.fakes):
        return "no verdict was reached"
    if (row["verdict"] == "supported") != (row["claim"] in kind.has):
        return "a false positive" if row["verdict"] == "supported" else "a real effect was missed"
    if row["claim"] in kind.fakes and not row["naive test"]:
        return "the fake did not fool the naive test, so it proves nothing"
    return ""


def table(results):
    """Markdown, with a row for each kind. Numbers are mean log-odds over the seeds."""
    headings = [f"`{claim}`: {column}" for claim in CLAIMS for column in ("truth", "naive test", "ours")]
    lines = [["model", *headings], ["---"] * (len(headings) + 1)]
    for kind, rows in results.groupby("kind", sort=False):
        lines.append([kind])
        for claim, seeds in rows.groupby("claim"):
            verdicts = ", ".join(
                f"{name} {count}/{len(seeds)}" for name, count in seeds["verdict"].value_counts().items()
            )
            lines[-1] += [
                "unknown" if kind == UNTRAINED else "yes" if claim in KINDS[kind].has else "no",
                f"passes {seeds['naive test'].sum()}/{len(seeds)} ({seeds['naive'].mean():z.2f})",
                f"{verdicts} ({seeds['estimate'].mean():z.2f})",
            ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--out", type=Path, default=Path("runs/known-answers"))
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, UNTRAINED], default=[*KINDS, UNTRAINED])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--train", nargs="+", default=[], metavar="KEY=VALUE", help="settings of the trainings")
    parser.add_argument("--run", nargs="+", default=[], metavar="KEY=VALUE", help="settings of the experiment")
    parser.add_argument("--workers", type=int, default=1, help="models at a time; they share the cores")
    arguments = parser.parse_args()
    if arguments.workers < 1:
        parser.error("--workers is at least 1")

    jobs = [(kind, seed) for seed in dict.fromkeys(arguments.seeds) for kind in dict.fromkeys(arguments.kinds)]
    threads = max(1, torch.get_num_threads() // arguments.workers)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.workers, context, torch.set_num_threads, (threads,)) as pool:
        each = map if arguments.workers == 1 else pool.map
        rows = [row for rows in each(partial(judged, arguments=arguments), *zip(*jobs, strict=True)) for row in rows]

    results = pd.DataFrame([row | {"fault": fault(row)} for row in rows])
    results.to_csv(arguments.out / "results.csv", index=False, float_format="%.3f")
    print(table(results))
    wrong = results[results["fault"] != ""]
    for row in wrong.itertuples():
        print(f"Wrong: {row.kind}, seed {row.seed}, {row.claim} is {row.verdict}: {row.fault}.")
    return int(len(wrong) > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ip.InputError as error:
        sys.exit(f"Error: {error}")
