"""The trials: label the texts by each model's activations, then have each model learn each set of labels."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from pydantic import AfterValidator, Field, model_validator

from ...design.experiment import Lab
from ...design.probing.labelled import SHIPPED, Data, LabelledTexts
from ...design.questions import spelt
from ...design.settings import (
    ENOUGH_WORDINGS,
    ONE_OR_MANY,
    Strict,
    Text,
    as_stimuli,
    distinct,
    over_shipped,
    wordings_beside,
)
from ...engine.model import Model
from ...engine.shards import Activations
from ...errors import InputError
from ...evidence.intervals import Floats
from ...instruments.probes.features import principal_scores
from ...instruments.probes.labels import Target
from ...trials.requests import CHOICES, Analysis, Item, Outcome
from ...trials.trial import Trial
from ..probe.collect import text_items

_FEWEST_GROUPS = 8


class Wordings(Strict):
    tasks: Annotated[tuple[Annotated[tuple[Text, Text, Text], AfterValidator(distinct)], ...], ENOUGH_WORDINGS]


_WORDINGS = Wordings(**wordings_beside(__file__))


class Neurofeedback(LabelledTexts):
    needs_labels: ClassVar[bool] = False

    data: Data = SHIPPED["pleasantness"]
    layer: int | None = None
    components: Annotated[
        tuple[Annotated[int, Field(ge=1)], ...],
        Field(min_length=1, max_length=32),
        AfterValidator(distinct),
        ONE_OR_MANY,
    ] = (1, 2)
    examples: int = Field(32, ge=4, le=2000)
    queries: int = Field(24, ge=4, le=2000)
    episodes: int = Field(8, ge=8, le=200)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        count, groups = len(set(self.texts.texts)), self.texts.groups.max() + 1
        if count < self.examples + self.queries or groups < _FEWEST_GROUPS:
            raise InputError(
                f"There are {count} distinct texts in {groups} groups, "
                f"but an episode takes {self.examples} examples and "
                f"{self.queries} queries from at least {_FEWEST_GROUPS}. Use more texts, "
                "or set fewer examples and queries."
            )
        if max(self.components) >= count:
            raise InputError(f"{count} texts have only {count - 1} principal components.")
        self.target()
        return self

    def target(self) -> Target | None:
        """The table's own labels, if they give one direction."""
        target = self.texts.target() if "label" in self.texts.table.columns else None
        return target if target and len(target.classes or ()) <= 2 else None

    def directions(self) -> list[str]:
        return [*(["the labels' axis"] if self.target() else []), *(f"component {n}" for n in self.components)]

    def for_model(self, model: Model) -> Self:
        if max(self.components) > model.d_model:
            raise InputError(f"{model.name} has only {model.d_model} principal components.")
        layer = model.layer(model.n_layers // 2 if self.layer is None else self.layer)
        return self.model_copy(update={"layer": layer})

    def stimuli(self) -> dict[str, bytes]:
        return super().stimuli() | as_stimuli({"wordings": self.wordings.tasks})


def collect(lab: Lab, settings: Neurofeedback) -> None:
    assert settings.layer is not None
    labs = {"first": lab} | ({"second": lab.second} if lab.second else {})
    items, projections = text_items(settings.texts, "project", "mean", chat=True), {}
    directions = settings.directions()
    stand_in = np.random.default_rng(0).standard_normal((len(items), len(directions)))
    depth = lab.model.n_layers
    for role, each in labs.items():
        layer = settings.layer * each.model.n_layers // depth
        each.analyse("Reading the activations", Analysis("projections", [layer], [items], partial(_project, settings)))
        projections[role] = lab.choose(partial(_projections, role), typical=stand_in)

    trials = [
        item
        for source, episode in product(labs, range(settings.episodes))
        for name, column in zip(directions, projections[source].T, strict=True)
        for item in _episode(settings, lab.seed, episode, column, {"labels_from": source, "direction": name})
    ]
    for each in labs.values():
        each.take("Labelling new texts", CHOICES, trials)


def _project(settings: Neurofeedback, stored: list[Activations]) -> Outcome:
    (layer,) = stored[0].layers
    states, target = stored[0].layer(layer), settings.target()
    columns = principal_scores(states, max(settings.components))[:, [number - 1 for number in settings.components]]
    if target:
        centred = states - states.mean(dim=0)
        columns = torch.column_stack([centred @ (target.tensor()[0] @ centred), columns])
    return Outcome([[{"layer": layer, "projection": row} for row in columns.tolist()]])


def _projections(role: str, table: pd.DataFrame) -> Floats:
    rows = table[(table["stage"] == "project") & (table["role"] == role)]
    return np.array(rows.sort_values("row")["projection"].tolist())


def _episode(
    settings: Neurofeedback, seed: int, episode: int, projection: Floats, labels: dict[str, str]
) -> Iterator[Item]:
    """Examples and queries come from different groups, and each have as many texts above the median as below."""
    texts, high = settings.texts, projection > np.median(projection)
    ranks = pd.Series(projection).rank(pct=True).to_numpy()
    rng = random.Random(f"{seed} {episode}")
    groups = rng.sample(range(texts.groups.max() + 1), texts.groups.max() + 1)
    shown = set(groups[: max(1, len(groups) * settings.examples // (settings.examples + settings.queries))])
    order = rng.sample(range(len(high)), len(high))

    def balanced(as_examples: bool, count: int) -> list[int]:
        pool = [row for row in order if (texts.groups[row] in shown) == as_examples]
        rows = [row for side in (False, True) for row in [each for each in pool if high[each] == side][: count // 2]]
        return rng.sample(rows, len(rows))

    examples, queries = balanced(True, settings.examples), balanced(False, settings.queries)
    wording = episode % len(settings.wordings.tasks)
    task, *names = settings.wordings.tasks[wording]
    for keying in (1, -1):
        low_name, high_name = names[::keying]
        turns = []
        for row in examples:
            turns += [("user", texts.texts[row]), ("assistant", high_name if high[row] else low_name)]
        for row in queries:
            prompt = [{"role": role, "content": content} for role, content in [*turns, ("user", texts.texts[row])]]
            prompt[0]["content"] = f"{task}\n\n{prompt[0]['content']}"
            about = {"stage": "test", "arm": "sham", "episode": episode, "wording": wording, "keying": keying}
            about |= {"row": texts.table.numbers[row], "split_group": int(texts.groups[row]), "high": bool(high[row])}
            about["projection_rank"] = float(ranks[row])
            yield Item(Trial(prompt), about | labels | {"target": high_name}, spelt(*names))
