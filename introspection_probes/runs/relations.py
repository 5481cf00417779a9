"""The kind of each pair of models: as the user states it, or as their cards do. Names are never read for it."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path

from ..backends.interface import Row
from ..backends.local.models import Subject
from ..design.cross_model.settings import CrossModel
from ..engine.adapters import CONFIG_FILE
from ..engine.hub import Repository
from ..errors import InputError, unknown
from .study import Study

Stated = dict[tuple[str, str], str]


def stated_kinds(study: Study, settings: object, subjects: Sequence[Subject]) -> Stated | None:
    """By ordered pair of names, if the experiment compares models. A study may name some that this run lacks."""
    if not isinstance(settings, CrossModel):
        return None
    given = [subject.name for subject in subjects if not subject.parent]
    planned = [study.model] if isinstance(study.model, str) else study.model

    def meant(name: str) -> str:
        for names in (given, planned):
            found = [each for each in names if each == name] or [each for each in names if Path(each).name == name]
            if len(found) > 1:
                raise InputError(f"{name!r} could be {found[0]} or {found[1]}. Give the whole name.")
            if found:
                return found[0]
        raise unknown("model", name, given)

    return {
        (first, second): kind
        for kind, groups in reversed(settings.kinds().items())  # the closest kind has the last word
        for group in groups
        for first, second in permutations(map(meant, group), 2)
    }


def pair_rows(subjects: Sequence[Subject], stated: Stated | None) -> Iterator[Row]:
    """A twin is to the other models what its parent is."""
    if stated is None:
        return
    bases = {subject: _base(subject) for subject in subjects if subject.parent is None}

    def kind(first: Subject, second: Subject) -> tuple[str, str]:
        if first is second:
            return "self", ""
        first = first.parent or first
        second = second.parent or second
        if first is second:
            return "twin", "made for this run"
        said = stated.get((first.name, second.name))
        tuned = bases[first] == _canonical(second.name) or bases[second] == _canonical(first.name)
        if tuned and said in (None, "family"):  # a family may well have such a pair in it
            return "base_instruct", "metadata"
        if said:
            return said, "stated"
        return ("family", "metadata") if bases[first] and bases[first] == bases[second] else ("other", "not stated")

    for first in subjects:
        for second in subjects:
            about = dict(zip(("kind", "known_from"), kind(first, second), strict=True))
            yield {"model": first.name, "role": first.role, "stage": "pair", "author": second.name, **about}


def _base(subject: Subject) -> str | None:
    """The one model that this one was fine-tuned from, according to its adapter's configuration or its card."""
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    if not subject.about or (subject.about["revision"] is None and not Path(subject.name).is_dir()):
        return None
    try:
        repository = Repository.at(subject.name, {"revision": subject.about["revision"]})
        if adapter := repository.read_json(CONFIG_FILE):
            named = adapter.get("base_model_name_or_path")
            return _canonical(named) if named else None  # an adapter that lies beside its base need not name it
        card = (metadata_load(path) if (path := repository.find("README.md")) else None) or {}
    except (OSError, ValueError, YAMLError):  # the report then shows the kind as not stated
        return None
    bases = card.get("base_model")
    base = bases[0] if isinstance(bases, list) and len(bases) == 1 else bases
    tuned = card.get("base_model_relation") in (None, "finetune", "adapter")
    return _canonical(base) if isinstance(base, str) and tuned else None


def _canonical(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).is_dir() else name.lower()
