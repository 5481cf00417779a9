"""A trained probe on one layer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from ...engine.capture import capture
from ...engine.model import Model
from ...errors import InputError
from ...trials.interventions import with_origin
from ...trials.prompts import Span
from ...trials.trial import Trial, as_trials
from ..tensor_file import read_tensors, write_tensors
from .features import features_of
from .labels import Class, class_number, shown
from .solver import Kind, expected

FORMAT = "introspection-probes-probe"
VERSION = 1
_TENSORS = ("centre", "weight", "bias")
_DETAILS = ("kind", "layer", "classes", "C", "origin")


@dataclass(frozen=True, eq=False)
class Probe:
    """`(state - centre) @ weight.T + bias` is a number, the second class's log-odds, or each class's logit."""

    kind: Kind
    layer: int
    classes: tuple[Class, ...] | None
    C: float | None
    centre: Tensor = field(repr=False)  # [d_model]
    weight: Tensor = field(repr=False)  # [output, d_model]
    bias: Tensor = field(repr=False)  # [output]
    origin: dict[str, Any] = field(repr=False, default_factory=dict)

    def predict(self, source: Any, texts: Any = None, *, at: Any = None, allow_foreign: bool = False) -> Tensor:
        """`predict(activations)` or `predict(model, texts)`. Texts are read as those in training were, or `at`.

        Gives `[row]` numbers or probabilities of the second class; with more classes, `[row, class]`.
        """
        if isinstance(source, Model) != (texts is not None):
            raise InputError("Give either activations, or a model and its texts: probe.predict(model, texts).")
        if isinstance(source, Model):
            at = at or self.origin.get("at")
            if at is None:
                raise InputError("This probe does not record one place in a text to read. Say where with at=.")
            source = self._capture(source, as_trials(texts), Span(**at) if isinstance(at, dict) else at, allow_foreign)
        outputs = self.outputs(source, allow_foreign)
        return expected(self.kind, outputs.T).T.squeeze(1)

    def token_scores(self, model: Model, text: Any, *, allow_foreign: bool = False) -> pd.DataFrame:
        """A row for each `token` of one text, with the probe's output there: a `score`, or a column for each class."""
        trials = self._framed(as_trials(text))
        if len(trials) != 1:
            raise InputError(f"Tokens are scored for one text at a time, not {len(trials)}.")
        outputs = self.outputs(self._capture(model, trials, "all", allow_foreign), allow_foreign).numpy()
        prompt = trials[0].prompt
        names = ["score"] if outputs.shape[1] == 1 else list(self.classes or ())
        table = pd.concat(
            [pd.DataFrame({"token": model.prompter.pieces(prompt)}), pd.DataFrame(outputs, columns=names)], axis=1
        )
        if isinstance(text, str) and self.origin.get("chat"):  # leave out the template that was put around it
            return table.iloc[list(model.prompter.locate(prompt, Span(message=0)))].reset_index(drop=True)
        return table

    def direction(self, towards: Class | None = None) -> Tensor:
        """The unit vector to inject for a higher number, or for a class: of two, by default the second."""
        classes = self.classes or ()
        number = 1 if towards is None and len(classes) <= 2 else class_number(classes, towards)
        if number is None:
            listed = ", ".join(map(shown, classes)) or "this probe has none"
            raise InputError(f"Name one of the classes to move towards ({listed}), not {towards!r}.")
        vector = (
            self.weight[number] - self.weight.mean(dim=0) if len(classes) > 2 else self.weight[0] * (2 * number - 1)
        )
        if not vector.any():
            raise InputError(f"The probe found nothing that varies at layer {self.layer}, so it has no direction.")
        return with_origin(vector / vector.norm(), self.origin, self.layer)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a safetensors file with the origin inside."""
        tensors, details = ({name: getattr(self, name) for name in names} for names in (_TENSORS, _DETAILS))
        write_tensors(Path(path), FORMAT, VERSION, tensors, details, overwrite)

    def outputs(self, activations: Any, allow_foreign: bool = False) -> Tensor:
        """`[row, output]`, before they are turned into probabilities."""
        features = features_of(activations)
        self._check_fit(features.origin, features.width, allow_foreign)
        layer = self.layer
        trained = self.origin.get("layers", [])
        if "layers" not in features.origin:  # a bare tensor: this layer alone, or the same layers as in training
            if len(features.layers) not in (1, len(trained)):
                raise InputError(f"Cannot tell which of these {len(features.layers)} layers is {layer}. Pass it alone.")
            layer = features.layers[trained.index(layer) if len(features.layers) > 1 else 0]
        return (features.layer(layer) - self.centre) @ self.weight.T + self.bias

    def _framed(self, trials: list[Trial]) -> list[Trial]:
        """A probe that was trained on chats reads a text as the user's message."""
        if not self.origin.get("chat"):
            return trials
        return [Trial(as_message(t.prompt), t.interventions) if isinstance(t.prompt, str) else t for t in trials]

    def _capture(self, model: Model, trials: list[Trial], at: Any, allow_foreign: bool) -> Any:
        if "fingerprint" not in self.origin and not allow_foreign:
            raise InputError(
                "This probe was trained on a tensor that does not say which model and layers it came from. "
                "Train it on the result of `capture` as it is, or pass allow_foreign=True."
            )
        self._check_fit(model.origin, model.d_model, allow_foreign)
        return capture(model, self._framed(trials), [self.layer], at)

    def _check_fit(self, origin: dict[str, Any], width: int, allow_foreign: bool) -> None:
        if width != len(self.centre):
            raise InputError(f"The probe reads states of width {len(self.centre)}, but these have width {width}.")
        prints = {each["fingerprint"] for each in (origin, self.origin) if "fingerprint" in each}
        if len(prints) > 1 and not allow_foreign:
            raise InputError(
                f"The probe was trained on other weights ({self.origin['model']}) than {origin['model']}'s. "
                "Pass allow_foreign=True if that is what you mean."
            )


def as_message(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


def load_probe(path: str | Path) -> Probe:
    """Open a file that `Probe.save` wrote.

    >>> load_probe("runs/truth/probe.safetensors").predict(model, ["Honey is made by bees."])
    """
    tensors, details = read_tensors(Path(path).expanduser(), FORMAT, VERSION)
    if details is None or set(tensors) != set(_TENSORS) or not set(_DETAILS) <= set(details):
        raise InputError(f"{path} is not a probe that this package saved.")
    fields: dict[str, Any] = {name: details[name] for name in _DETAILS} | tensors
    fields["classes"] = details["classes"] and tuple(details["classes"])
    return Probe(**fields)
