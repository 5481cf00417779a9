"""The models of a run. One is in memory at a time, and the others are loaded again when their turn comes."""

import gc
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ...engine.model import Model
from ...engine.placement import DTYPES
from ...errors import InputError, first_line
from ...files import digest
from ...trials.trial import Trial


@dataclass(eq=False)
class Subject:
    """A model that a run tests. `name` is unique in its run. `about` is filled in when it is first loaded."""

    name: str
    role: str
    load: Callable[..., Model]
    parent: "Subject | None" = None  # what a twin or a trained model was made from
    about: dict[str, Any] = field(default_factory=dict)


class Unloadable(InputError):
    def __init__(self, subject: Subject, reason: str) -> None:
        super().__init__(reason)
        self.subject = subject


class ModelPool(ExitStack):
    """Use it in a `with` block. Whoever keeps a model that it gave out keeps that model in memory."""

    def __init__(self, subjects: Sequence[Subject], users_code: bool = False) -> None:
        """`users_code` says that an experiment of the user's own gets the models, and so might change them."""
        super().__init__()
        self.subjects = list(subjects)
        self._users_code = users_code
        self.resident: Subject | None = None
        self._model: Model | None = None

    def model(self, subject: Subject) -> Model:
        if self._model is None or subject is not self.resident:
            self._make_room()
            model = self._loaded(subject)
            self.enter_context(model.in_use())
            self._identify(subject, model)
            if self._users_code:
                self.enter_context(model.reuse())
            self.resident = subject
            self._model = model
        return self._model

    def leave_out(self, subject: Subject) -> None:
        self.subjects.remove(subject)
        assign_roles([each for each in self.subjects if each.parent is None])

    def _make_room(self) -> None:
        if self._model is not None:
            self.close()
            self.resident = self._model = None
            gc.collect()  # a model is full of cycles
            torch.cuda.empty_cache()

    def _loaded(self, subject: Subject) -> Model:
        try:
            return subject.load()
        except (InputError, MemoryError, RuntimeError) as error:  # torch reports a lack of memory as RuntimeError
            reason = str(error) if isinstance(error, InputError) else f"Cannot load {subject.name}: {first_line(error)}"
            raise Unloadable(subject, reason) from error

    def _identify(self, subject: Subject, model: Model) -> None:
        example = Trial([{"role": "user", "content": "Is 12.5 a Number?"}]).prompt
        words = model.prompter.encode(example if model.tokenizer.chat_template else "Is 12.5 a Number?").tokens
        about = model.origin | {"model": subject.name, "tokenizer": digest(words.tolist(), len(model.tokenizer))}
        about["identity"] = model.identity
        if subject.about and _sameness(subject.about) != _sameness(about):
            raise Unloadable(
                subject, f"{subject.name} no longer has the weights and tokenizer that the run began with."
            )
        for other in self.subjects:
            if other is not subject and other.about.get("identity") == model.identity:
                cure = "Raise twin_noise." if subject.role == "twin" else "Give each model once."
                raise InputError(f"{subject.name} has the same weights as {other.name}. {cure}")
        subject.about = subject.about or about
        is_given = isinstance(subject.load, partial) and subject.parent is None
        if is_given and model.dtype in DTYPES:  # a worker's machine might have another default
            subject.load = partial(subject.load, dtype=model.dtype)


def _sameness(about: Mapping[str, Any]) -> dict[str, str]:
    """Code that cannot be followed has a new hash each time, though it stays the same for one run."""
    return {part: value for part, value in about["identity"].items() if part != "code"}


def assign_roles(given: Sequence[Subject]) -> None:
    for number, subject in enumerate(given):
        subject.role = ("first", "second", "other")[min(number, 2)]
