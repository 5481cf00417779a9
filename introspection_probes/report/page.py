"""report.html: one file that needs no network."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..evidence.exhibits import Coloured, Exhibits, Table
from ..evidence.findings import Finding
from .figures import as_image
from .terminal import cell, models_named, number

MOST_TRANSCRIPTS = 15_000
MOST_CHARACTERS = 8_000_000  # of distinct prompts
MOST_TABLE_ROWS = 20


def render(manifest: Mapping[str, Any], findings: Sequence[Finding], exhibits: Exhibits, trials: pd.DataFrame) -> str:
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(number=number, image=as_image, cell=cell, shades=_shades, models=models_named)
    environment.tests.update(
        table=lambda exhibit: isinstance(exhibit, Table), coloured=lambda exhibit: isinstance(exhibit, Coloured)
    )
    return environment.get_template("page.html").render(
        manifest=manifest,
        findings=findings,
        exhibits=exhibits,
        count=trials["prompt"].count(),
        most_rows=MOST_TABLE_ROWS,
        transcripts=exhibits.filters and _transcripts(trials, exhibits.filters),
    )


def _shades(exhibit: Coloured) -> list[tuple[str, list[tuple[str, float, str]]]]:
    """Each token with its score and colour. A few extreme scores, such as a first token's, do not set the scale."""
    sizes = np.abs(np.concatenate([scores for _, _, scores in exhibit.texts]))
    reach = max(exhibit.scale, sizes.max()) if exhibit.scale else float(np.quantile(sizes, 0.8)) or 1
    return [
        (label, [(token, score, _shade(score / reach)) for token, score in zip(tokens, scores, strict=True)])
        for label, tokens, scores in exhibit.texts
    ]


def _shade(share: float) -> str:
    return f"rgb({'213 94 0' if share > 0 else '0 114 178'} / {0.55 * min(abs(share), 1):.2f})"


def _transcripts(trials: pd.DataFrame, filters: tuple[str, ...]) -> dict[str, Any]:
    """Replies first, then scored trials. Texts that repeat are stored once, and rows refer to them by number."""
    read = ("stage", "arm", "reply", "mass", "answers", "logprobs")
    trials = trials.assign(**{name: None for name in read if name not in trials})
    replies = trials[trials["reply"].notna()].sort_values(["twin", "arm"])
    scored = trials[trials["mass"].notna()].sort_values("stage", ascending=False, kind="stable")
    total, room = len(replies) + len(scored), max(MOST_TRANSCRIPTS - len(replies), 1)
    step = max(len(scored) / room, sum(map(len, scored["prompt"].unique())) / MOST_CHARACTERS)
    shown = pd.concat([replies[:MOST_TRANSCRIPTS], scored[:: max(math.ceil(step), 1)]])
    columns = {}
    for name in (*filters, "prompt", "interventions"):
        codes, values = pd.factorize(shown[name].astype("string").fillna(""))
        columns[name] = {"codes": codes.tolist(), "values": values.tolist()}
    columns["interventions"]["values"] = [
        [{key: entry[key] for key in ("kind", "layer", "dose", "characters", "stop")} for entry in json.loads(text)]
        for text in columns["interventions"]["values"]
    ]
    results = [
        reply
        if isinstance(reply, str)
        else [[a, round(math.exp(p), 3)] for a, p in zip(answers, logprobs, strict=True)]
        for reply, answers, logprobs in zip(shown["reply"], shown["answers"], shown["logprobs"], strict=True)
    ]
    return {"filters": filters, "columns": columns, "results": results, "total": total}
