"""A default run in one process, and shared between two workers on the same processors."""

import tempfile
from functools import partial
from typing import Any

from harness import clock

import introspection_probes as ip


def main(model: Any, rounds: int) -> None:
    print("\n| localisation | seconds | largest difference in log-odds |\n|---|--:|--:|")
    alone = None
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            seconds, run = clock(partial(ip.run, "localisation", model.name, out=out, workers=workers, progress=False))
        alone = run.trials["log_odds"] if alone is None else alone
        print(f"| `--workers {workers}` | {seconds:.0f} | {(run.trials['log_odds'] - alone).abs().max():.0e} |")
