"""Capturing the texts, training the probes, and what of them goes into the run's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...backends.interface import Analysis, Captured, Outcome
from ...engine.model import Model
from ...evidence.intervals import Floats
from ...instruments.probes.features import Features, features_of, principal_scores
from ...instruments.probes.labels import Target, shown
from ...instruments.probes.probe import as_message
from ...instruments.probes.solver import Kind
from ...instruments.probes.training import Probes, train_probes
from ...instruments.probes.validation import nested_outputs
from ...trials.prompts import Span, freeze
from ...trials.requests import Item, ReadOut
from ...trials.trial import Trial
from ..fields import Layers
from ..splits import shuffled
from .labelled import LabelledTexts, Texts
from .probed import standardised

_COLOURED_TEXTS = 12


class Probing(LabelledTexts):
    """The settings of an experiment that trains a probe on each layer."""

    at: Literal["last", "mean"] = "last"
    kind: Kind | None = None
    layers: Layers | None = None


@dataclass(frozen=True)
class ProbeJob:
    """Probes of the `target` on the `texts`. `Probed` reads back the rows that they add to the table."""

    texts: Texts
    target: Target
    at: str
    chat: bool
    seed: int
    C: float | None = None
    transfer: Texts | None = None  # a second data set to score the probes on
    from_text: bool = False  # whether to store what the input embeddings predict of the probe's score

    def analysis(self, layers: Sequence[int]) -> Analysis:
        """For `lab.analyse`, which gives the best layer's probe."""
        sets = [text_items(self.texts, "probe", self.at, self.chat)]
        if self.transfer:
            sets.append(text_items(self.transfer, "transfer", self.at, self.chat))
        return Analysis("probes", list(layers), sets, self._train, keeps_probe=True)

    def token_items(self) -> list[Item]:
        """For `TokenScores`: evenly over the labels and at random within each, so that none is picked."""
        values = self.target.values
        at_random = np.array(shuffled(range(len(values)), self.seed, "tokens"))
        by_label = at_random[np.argsort(values[at_random], kind="stable")]
        items = []
        for row in by_label[np.linspace(0, len(values) - 1, _COLOURED_TEXTS).astype(int)]:
            text = self.texts.texts[row]
            labels = {"stage": "tokens", "row": self.texts.table.numbers[row], "text": text}
            items.append(Item(_trial(text, self.chat), labels | {"value": float(values[row])}))
        return items

    def _train(self, captured: list[Captured]) -> Outcome:
        activations = captured[0].activations
        probes = train_probes(activations, self.target, self.texts.groups, C=self.C, seed=self.seed)
        read_outs = [self._read_outs(activations, probes)]
        summaries = self._summaries(probes)
        if self.transfer:
            others = captured[1].activations
            scored = probes.transfer(others, self.transfer.table.columns["label"], self.transfer.groups)
            summaries += [{"stage": "transfer layer", **row, "repeats": scored.repeats} for row in _rows(scored.scores)]
            read_outs.append([{"probe": outputs} for outputs in probes.probe.outputs(others).tolist()])
        return Outcome(read_outs, summaries, probes.probe)

    def _summaries(self, probes: Probes) -> list[ReadOut]:
        """A row for each layer, and one for each shuffle of the labels."""
        assert probes.held_out
        classes = [shown(name) for name in self.target.classes] if self.target.classes else None
        about = {"kind": self.target.kind, "classes": classes}
        layers = [
            {"stage": "layer", **row, "chosen": row["layer"] == probes.layer, **about} for row in _rows(probes.scores)
        ]
        shuffles = [{"stage": "shuffle", "score": each.value, "error": each.error} for each in probes.held_out.shuffled]
        return layers + shuffles

    def _read_outs(self, activations: Features, probes: Probes) -> list[ReadOut]:
        sample = probes.sample
        held_out = probes.held_out
        assert held_out and held_out.embeddings is not None
        columns: dict[str, Any] = {
            "value": sample.labels.astype(float),
            "split_group": sample.groups,
            "fold": sample.folds,
            "layer": np.take(held_out.layers, sample.folds),
            "probe": held_out.outputs,
            "embeddings_probe": held_out.embeddings,
            "projection": principal_scores(activations.layer(probes.layer), 2),
        }
        if self.from_text:
            columns["probe_from_text"] = _from_the_text_alone(activations, probes)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _rows(scores: pd.DataFrame) -> list[dict[Any, Any]]:
    return scores.rename(columns={"auroc": "score", "r2": "score"}).to_dict("records")


def _from_the_text_alone(activations: Features, probes: Probes) -> Floats:
    """What the input embeddings predict of the probe's score, on held-out folds."""
    assert probes.held_out
    scores = standardised(probes.held_out.outputs[:, 0], probes.folds)
    embeddings = features_of(activations.embeddings())
    return nested_outputs(embeddings, Target("ridge", scores, None), probes.sample)[:, 0]


def text_items(texts: Texts, stage: str, at: str, chat: bool) -> list[Item]:
    """Each text as it is, or as a user's message. Only the text's own tokens are read."""
    columns = texts.table.columns
    items = []
    for row, text in enumerate(texts.texts):
        place: str | Span = Span(message=0, last=at == "last") if chat else at
        if "span" in columns:
            place = Span(columns["span"][row], 0 if chat else None)
        labels = {"stage": stage, "row": texts.table.numbers[row], "text": text}
        labels |= {role: columns[role][row] for role in ("label", "group") if role in columns}
        items.append(Item(_trial(text, chat), labels, at=place))
    return items


def text_tokens(model: Model, text: str) -> range:
    """The places of a text's tokens, where it opens the user's first message."""
    return model.prompter.locate(freeze(as_message(text)), Span(message=0))


def _trial(text: str, chat: bool) -> Trial:
    return Trial(as_message(text) if chat else text)
