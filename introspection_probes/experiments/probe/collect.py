"""Capturing the texts, training the probes, and what of them goes into the run's table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, PrivateAttr, model_validator

from ...design.experiment import Lab
from ...design.probing.labelled import Data, LabelledTexts, Texts
from ...design.settings import Layers, Word
from ...engine.model import Model
from ...engine.shards import Activations
from ...errors import InputError
from ...instruments.probes.features import principal_scores
from ...instruments.probes.labels import Target, like, shown
from ...instruments.probes.probe import as_message
from ...instruments.probes.solver import Kind
from ...instruments.probes.splits import check_size
from ...instruments.probes.training import Probes, check_options, train_probes
from ...trials.prompts import Span
from ...trials.requests import Analysis, Item, Outcome, ReadOut
from ...trials.trial import Trial

_COLOURED_TEXTS = 12


class Probing(LabelledTexts):
    at: Literal["last", "mean"] = "last"
    kind: Kind | None = None
    layers: Layers | None = None


class ProbeSettings(Probing):
    span: Word | None = None
    chat: bool = False
    C: float | None = Field(None, gt=0)
    transfer: Data = None
    _second: Texts | None = PrivateAttr(None)

    def columns(self) -> Mapping[str, str | None]:
        return {**super().columns(), **({"span": self.span} if self.span else {})}

    @model_validator(mode="after")
    def _check(self) -> Self:
        target = self.texts.target(self.kind)
        check_size(target, self.texts.groups)
        check_options(target, self.C)
        if self.span and "at" in self.model_fields_set:
            raise InputError("Read either at a span, or at the last token or the mean; not both.")
        if self.transfer is not None:
            self._second = self.read(self.transfer, may_lack=("group",))
            like(target, self._second.table.columns["label"], self._second.table.row_name)
        return self

    def for_model(self, model: Model) -> Self:
        return self.model_copy(update={"layers": tuple(model.layers(self.layers))})

    def stimuli(self) -> dict[str, bytes]:
        return super().stimuli() | ({"transfer": self._second.content()} if self._second else {})


def collect(lab: Lab, settings: ProbeSettings) -> None:
    assert settings.layers
    job = ProbeJob(
        settings.texts, settings.texts.target(settings.kind), settings.at, settings.chat, settings.C, settings._second
    )
    lab.analyse("Capturing the texts", job.analysis(lab, settings.layers))


@dataclass(frozen=True)
class ProbeJob:
    texts: Texts
    target: Target
    at: str
    chat: bool
    C: float | None = None
    second: Texts | None = None
    more: Callable[[Activations, Probes], list[ReadOut]] | None = None  # further read-outs for each text

    def analysis(self, lab: Lab, layers: Sequence[int]) -> Analysis:
        sets = {"probe": self.texts} | ({"transfer": self.second} if self.second else {})
        items = [text_items(texts, stage, self.at, self.chat) for stage, texts in sets.items()]
        return Analysis("probes", list(layers), items, lambda stored: self._train(lab, stored), keeps_probe=True)

    def _train(self, lab: Lab, stored: list[Activations]) -> Outcome:
        target = self.target
        probes = train_probes(stored[0], target, self.texts.groups, C=self.C, seed=lab.seed)
        assert probes.held_out
        scores = probes.scores.rename(columns={"auroc": "score", "r2": "score"})
        about = {"kind": target.kind, "classes": [shown(name) for name in target.classes or ()] or None}
        summaries = [
            *(
                {"stage": "layer", **row, "chosen": row["layer"] == probes.layer} | about
                for row in scores.to_dict("records")
            ),
            *({"stage": "shuffle", "score": each.value, "error": each.error} for each in probes.held_out.shuffled),
        ]
        read_outs = [self._read_outs(lab, stored[0], probes)]
        if self.second:
            moved = probes.transfer(stored[1], self.second.table.columns["label"], self.second.groups)
            rows = moved.scores.rename(columns={"auroc": "score", "r2": "score"}).to_dict("records")
            summaries += [{"stage": "transfer layer", **row, "repeats": moved.repeats} for row in rows]
            predictions = probes.probe.outputs(stored[1]).tolist()
            read_outs.append([{"probe": outputs} for outputs in predictions])
        return Outcome(read_outs, summaries, probes.probe)

    def _read_outs(self, lab: Lab, stored: Activations, probes: Probes) -> list[ReadOut]:
        sample, held_out = probes.sample, probes.held_out
        assert held_out and held_out.embeddings is not None
        columns: dict[str, Any] = {
            "value": sample.labels.astype(float),
            "split_group": sample.groups,
            "fold": sample.folds,
            "layer": np.take(held_out.layers, sample.folds),
            "probe": held_out.outputs,
            "embeddings_probe": held_out.embeddings,
            "projection": principal_scores(stored.layer(probes.layer), 2),
        }
        rows = [
            dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]
        if self.more:
            rows = [row | more for row, more in zip(rows, self.more(stored, probes), strict=True)]
        # Evenly over the labels, and at random within each: not the texts that the probe does best on.
        order = np.lexsort((np.random.default_rng(lab.seed % 2**64).random(len(rows)), sample.labels))
        for row in order[np.linspace(0, len(rows) - 1, _COLOURED_TEXTS).astype(int)]:
            table = probes.probe.token_scores(lab.model, self.texts.texts[row])
            outputs = torch.tensor(table.iloc[:, 1:].to_numpy())
            if outputs.shape[1] > 1:  # the log-odds of the text's own class
                own = int(sample.labels[row])
                outputs = outputs[:, [own]] - outputs.index_fill(1, torch.tensor(own), -torch.inf).logsumexp(1, True)
            rows[row] |= {"tokens": table.iloc[:, 0].tolist(), "token_scores": outputs[:, 0].tolist()}
        return rows


def text_items(texts: Texts, stage: str, at: str, chat: bool) -> list[Item]:
    """Each text as it is, or as a user's message. Only the text's own tokens are read."""
    columns, items = texts.table.columns, []
    for row, text in enumerate(texts.texts):
        place: str | Span = Span(message=0, last=at == "last") if chat else at
        if "span" in columns:
            place = Span(columns["span"][row], 0 if chat else None)
        labels = {"stage": stage, "row": texts.table.numbers[row], "text": text}
        labels |= {role: columns[role][row] for role in ("label", "group") if role in columns}
        items.append(Item(Trial(as_message(text) if chat else text), labels, at=place))
    return items
