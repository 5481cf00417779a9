"""The part of a trial's row that is known before it runs: its id, labels, exact prompt and interventions."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from xxhash import xxh3_128_hexdigest

from ...engine.binding import Binder, Bound, CodeHashes
from ...engine.model import Model
from ...engine.user_code import code_hash, is_users
from ...files import digest
from ...trials.interventions import Inject
from ...trials.requests import Capture, Item, Request
from ..interface import Described


def describe(
    model: Model, request: Request, items: Iterable[Item], whose: Mapping[str, str] | None = None
) -> Described:
    """The distinct items with their rows. Only a row that is somebody's, and so will be stored, has every detail."""
    binder = Binder(model)
    functions = CodeHashes()
    parser = type(request).parsed
    reader = digest(model.identity, request.name, is_users(parser) and code_hash(parser))
    described = {}
    for item in items:
        bound = binder.bind(item.trial)
        interventions = bound.describe()
        for entry, edit in zip(interventions, bound.edits, strict=True):
            if code := functions.of(edit.intervention):
                entry["code"] = code
        untouched = _without_interventions(bound, item)
        id_ = digest(reader, untouched, interventions, item.trial.sample, item.labels)
        sham = _without_interventions(binder.bind(item.sham), item) if item.sham else untouched
        text = model.prompter.encode(item.trial.prompt).text
        row = {"id": id_, **(whose or {}), **item.labels, "prompt": text, "twin": sham}
        if whose:
            _add_sizes_and_places(interventions, model, item, bound)
            if model.prompter.encode(text).tokens != bound.tokens:  # as where a message spells out a control token
                row["token_ids"] = bound.tokens.tolist()
        described[id_] = item, row | {"interventions": json.dumps(interventions)}
    if isinstance(request, Capture):  # an analysis knows its items by their order
        return list(described.values())
    return sorted(described.values(), key=lambda pair: pair[1]["prompt"])  # shared prefixes come together


def _without_interventions(bound: Bound, item: Item) -> str:
    """The answers keep their order, since that is the order of the stored log-probabilities."""
    return digest(xxh3_128_hexdigest(bound.tokens.tobytes()), list(item.answers.items()), item.at)


def _add_sizes_and_places(interventions: list[dict[str, Any]], model: Model, item: Item, bound: Bound) -> None:
    for entry, edit in zip(interventions, bound.edits, strict=True):
        if isinstance(edit.intervention, Inject):
            entry["norm"] = abs(edit.scale) * float(edit.intervention.vector.norm())
        offsets = (model.prompter.encode(item.trial.prompt).offsets or [])[edit.start : edit.stop]
        entry["characters"] = (offsets[0][0], offsets[-1][1]) if offsets else None
