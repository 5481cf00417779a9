"""Which models a run tests: those that were given, and near twins of the first."""

import copy
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..backends.local.models import Subject, assign_roles
from ..design.cross_model.settings import CrossModel
from ..engine.loading import load
from ..engine.model import Model
from ..errors import InputError
from ..files import digest
from ..instruments.twins import perturb
from .study import Study


def subjects(study: Study, given: Any, options: Mapping[str, Any], settings: object, seed: int) -> list[Subject]:
    """The models that were given, or else the study's own. Twins of the first one follow it."""
    planned = _as_list(study.model)
    sources = planned if given is None else _as_list(given)
    most = study.definition.models
    if not 1 <= len(sources) <= most:
        allowed = {1: "one model at a time", 2: "one model, with at most one more to compare it with"}
        raise InputError(f"{study.experiment} tests {allowed.get(most, f'1 to {most} models')}, not {len(sources)}.")
    listed: list[Subject] = []
    for source in sources:
        own = {} if isinstance(source, Model) else dict(study.load)
        if source != planned[0]:
            own.pop("revision", None)
        own |= {name: value for name, value in options.items() if name != "revision" or not listed}
        listed.append(_subject(source, own, [each.name for each in listed]))
    assign_roles(listed)
    if isinstance(settings, CrossModel):
        first = listed[0]
        is_borrowed = not isinstance(sources[0], str | os.PathLike)
        twin = partial(_twin, first, is_borrowed, settings.twin_noise)
        listed[1:1] = [
            Subject(f"{first.name}, twin {n}", "twin", partial(twin, int(digest(seed, n), 16)), first)
            for n in range(1, settings.twins + 1)
        ]
    return listed


def _as_list(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models]


def _subject(source: Any, options: dict[str, Any], earlier: list[str]) -> Subject:
    """It has no role yet."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if name in earlier:
            raise InputError(f"{name} is given twice. Give each model once.")
        return Subject(name, "", partial(load, source, **options))
    model = load(source, **options)
    name = f"{model.name} ({len(earlier) + 1})" if model.name in earlier else model.name
    return Subject(name, "", partial(load, model))


def _twin(parent: Subject, is_borrowed: bool, noise: float, seed: int) -> Model:
    """A model that the user holds is copied, and never changed."""
    model = copy.deepcopy(parent.load()) if is_borrowed else parent.load()
    perturb(model, noise, seed)
    return model
