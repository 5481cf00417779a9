"""Checking a trial against one model, and working it out as tokens and edits."""

import json
from array import array
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, excerpt
from ..trials.interventions import Intervention, Position
from ..trials.prompts import Span
from ..trials.trial import Trial
from .rows import OPEN_END, Edit
from .user_code import code_hash

if TYPE_CHECKING:
    from .model import Model


@dataclass(frozen=True, slots=True)
class Bound:
    """A trial as tokens and edits."""

    tokens: "array[int]"
    edits: tuple[Edit, ...]

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": type(edit.intervention).__name__,
                "layer": edit.layer,
                "start": edit.start,
                "stop": None if edit.stop == OPEN_END else edit.stop,
                "dose": edit.intervention.dose,
                "content": edit.intervention.content,
            }
            for edit in self.edits
        ]

    def digest(self) -> bytes:
        """A hash of the content, the same in every process."""
        return blake2b(self.tokens.tobytes() + json.dumps(self.describe()).encode(), digest_size=16).digest()


class CodeHashes:
    """The hashes of users' functions as they are now. Make a new one whenever the user's code has had its turn."""

    def __init__(self) -> None:
        self._known: dict[Hashable, str] = {}

    def of(self, intervention: Intervention) -> str | None:
        if intervention.code is None:
            return None
        if intervention.identity not in self._known:
            self._known[intervention.identity] = code_hash(intervention.code)
        return self._known[intervention.identity]


class Binder:
    """Checks trials against a model. Use it within `model.in_use()`."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self.prompter = model.prompter
        self._context = model.context
        self._embeddings = model.module.get_input_embeddings().weight.shape[0]
        self._width = model.d_model
        self._stream = f"the residual stream of {model.name}"
        self._norms: dict[int, float] = {}
        self._fingerprint: str | None = None
        self._call = object()

    def bind(self, trial: Trial, following: int = 0) -> Bound:
        """`following` is the most tokens that will come after the prompt, as an answer or a reply."""
        encoded = self.prompter.encode(trial.prompt)
        tokens = encoded.tokens
        if not tokens:
            raise InputError("A prompt is empty. The model needs at least one token to read.")
        if np.frombuffer(tokens, np.uint64).max() >= self._embeddings:  # a negative id counts as a huge one
            self.check_tokens(tokens)
        # The last token that follows is predicted, but never read.
        if self._context and len(tokens) + max(following - 1, 0) > self._context:
            more = f", and {following} more are to follow" if following > 1 else ""
            raise InputError(
                f"The prompt {excerpt(encoded.text)} has {len(tokens)} tokens{more}, "
                f"but the context of {self.model.name} holds {self._context}. Shorten it."
            )
        return Bound(tokens, tuple(self._edit(each, trial, len(tokens), following) for each in trial.interventions))

    def check_tokens(self, tokens: Sequence[int]) -> None:
        if min(tokens) < 0 or max(tokens) >= self._embeddings:
            wrong = next(token for token in tokens if not 0 <= token < self._embeddings)
            if 0 <= wrong < len(self.prompter.tokenizer):
                raise InputError(
                    f"The token {self.prompter.tokenizer.decode([wrong])!r} (id {wrong}) is in the tokenizer, but "
                    f"outside the model's vocabulary, 0 to {self._embeddings - 1}. "
                    "Call resize_token_embeddings on the model, or load its own tokenizer."
                )
            raise InputError(f"Token id {wrong} is outside the vocabulary, 0 to {self._embeddings - 1}.")

    def _edit(self, intervention: Intervention, trial: Trial, length: int, following: int) -> Edit:
        layer = self.model.layer(intervention.layer)
        intervention.refresh()
        self._check_vector(intervention, layer)
        start = self._position(intervention.start, trial, length).start
        stop = OPEN_END if intervention.stop is None else self._position(intervention.stop, trial, length).stop
        if not 0 <= start < min(stop, length + following):
            raise InputError(f"{intervention!r} covers no token of this prompt, which has {length}.")
        # A function may depend on a variable that has changed by the next call.
        call = self._call if intervention.code is not None else None
        if intervention.dose is None:
            return Edit(intervention, layer, start, stop, call=call)
        if layer not in self._norms:
            self._norms[layer] = self.model.residual_norm(layer)
        return Edit(intervention, layer, start, stop, intervention.dose * self._norms[layer], call)

    def _position(self, position: Position, trial: Trial, length: int) -> range:
        if isinstance(position, str | Span):
            return self.prompter.locate(trial.prompt, Span(position) if isinstance(position, str) else position)
        if not isinstance(position, Integral):
            raise InputError(f"A position is a whole number, words of the prompt or a Span, not {position!r}.")
        absolute = int(position) + (length if position < 0 else 0)
        return range(absolute, absolute)

    def _check_vector(self, intervention: Intervention, layer: int) -> None:
        model = self.model
        vector = intervention.vector
        origin = intervention.origin
        intervention.check_width(self._width, self._stream)
        if origin is None:
            return
        self._fingerprint = self._fingerprint or model.fingerprint
        cure = "Pass allow_foreign=True if that is what you mean."
        if origin.fingerprint != self._fingerprint:
            other = f"other weights ({origin.model}) than {model.name}'s."
            raise InputError(
                f"The ablation was made for {other}" if vector is None else f"The vector was read from {other} {cure}"
            )
        if origin.layer != layer:
            raise InputError(f"The vector was read at layer {origin.layer}, but is used at layer {layer}. {cure}")
