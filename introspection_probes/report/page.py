"""The pages of a run, an audit and a comparison. Each is one file that needs no network."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..evidence.audited import Audited, measurable
from ..evidence.exhibits import Coloured, Exhibits, Table
from ..evidence.findings import Finding
from .figures import as_image
from .terminal import cell, models_named, number

MOST_TRANSCRIPTS = 15_000
MOST_CHARACTERS = 8_000_000  # of distinct prompts
MOST_TABLE_ROWS = 20


def render(manifest: Mapping[str, Any], findings: Sequence[Finding], exhibits: Exhibits, trials: pd.DataFrame) -> str:
    return _page(
        "run",
        manifest=manifest,
        findings=findings,
        exhibits=exhibits,
        count=trials["prompt"].count(),
        most_rows=MOST_TABLE_ROWS,
        transcripts=exhibits.filters and _transcripts(trials, exhibits.filters),
    )


def render_audit(
    manifest: Mapping[str, Any], claims: Sequence[Audited], failures: Mapping[str, str], tones: Sequence[str]
) -> str:
    counts = Counter(claim.finding.verdict for claim in claims)
    tested = measurable(claim.finding for claim in claims)
    return _page(
        "audit", manifest=manifest, claims=claims, failures=failures, tones=tones, counts=counts, tested=tested
    )


def render_comparison(
    columns: Sequence[Any],
    claims: Mapping[tuple[str, str], Finding],
    differences: Mapping[str, Sequence[str]],
    link: Callable[[Path], str | None],
) -> str:
    return _page("comparison", columns=columns, claims=claims, differences=differences, link=link)


def framed(page: str) -> str:
    """For a notebook."""
    frame = 'sandbox="allow-scripts" style="width: 100%; height: 50em; border: 0"'
    return f'<iframe {frame} srcdoc="{escape(page)}"></iframe>'


def _page(name: str, **content: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(number=number, image=as_image, cell=cell, shades=_shades, models=models_named, bar=_bar)
    environment.tests.update(
        table=lambda exhibit: isinstance(exhibit, Table), coloured=lambda exhibit: isinstance(exhibit, Coloured)
    )
    return environment.get_template(f"{name}.html").render(content)


def _bar(finding: Finding) -> list[float] | None:
    """The low end, estimate and high end, from 0 to 100. No effect is at 40, and the smallest of interest at 52."""
    about = finding.about
    values = np.array([finding.low, finding.estimate, finding.high])
    if finding.verdict == "unmeasurable" or not np.isfinite(values).all():
        return None
    return (40 + 12 * (values - about.null) / ((about.smallest - about.null) or 1)).clip(2, 98).round(1).tolist()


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
    total = len(replies) + len(scored)
    room = max(MOST_TRANSCRIPTS - len(replies), 1)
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
