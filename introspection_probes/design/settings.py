"""An experiment's settings: checked by name and type, and never changed once they are made."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from ..engine.model import Model
from ..errors import InputError, excerpt, unknown
from .tones import TONES

IS_SIZE = "a size"  # marks a field's type


class Strict(BaseModel):
    """A group of values, such as wordings, that refuses unknown names and cannot be changed."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Options(Strict):
    @classmethod
    def parse(cls, values: Mapping[str, Any], folders: Mapping[str, Path] | None = None) -> Self:
        """Check settings and read the files that they name. `folders` says where a setting's relative path starts."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls.model_validate(values, context=folders).with_defaults()
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            if fault["type"] == "value_error":
                message = str(fault["ctx"]["error"])
            else:
                message = f"{fault['msg']}; got {excerpt(str(fault['input']))}."
            raise InputError(f"Setting {place}: {message}" if place else message) from None

    def with_defaults(self) -> Self:
        """These settings, checked as a whole, with the defaults that depend on other settings filled in."""
        return self

    def for_model(self, model: Model) -> Self:
        """These settings, checked against a model, with the defaults that depend on it filled in."""
        return self

    def changed(self, **values: Any) -> Self:
        """A copy with these values, which are not checked again."""
        return self.model_copy(update=values)

    def stimuli(self) -> dict[str, bytes]:
        """The content of each stimulus set, for the manifest's hashes."""
        return {}


class Settings(Options):
    """An experiment's settings. Its fields are the `--set` keys, and go into the manifest.

    >>> class Noisy(Settings):
    ...     layer: int = 2
    ...     texts: fields.Size = 16

    Every experiment has `pressure`, a tone to lay over its questions.
    """

    pressure: str | None = None

    @field_validator("pressure")
    @classmethod
    def _is_a_tone(cls, tone: str | None) -> str | None:
        if tone is not None and tone not in TONES:
            raise unknown("tone", tone, TONES)
        return tone

    @classmethod
    def sizes(cls) -> list[str]:
        """The settings that a finished run may raise."""
        return [name for name, field in cls.model_fields.items() if IS_SIZE in field.metadata]

    def column_names(self, usual: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """For each column of a user's table, the name that the setting of that name gives, or else the usual ones."""
        return {role: (name,) if (name := getattr(self, role, None)) else names for role, names in usual.items()}


def as_stimuli(contents: Mapping[str, Any]) -> dict[str, bytes]:
    """What `Settings.stimuli` returns, from values that JSON can hold."""
    return {name: json.dumps(value).encode() for name, value in contents.items()}
