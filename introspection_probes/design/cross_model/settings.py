"""Settings that say which models there are beside the given ones, and how all are related."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..fields import Size, Text
from ..settings import Settings

MOST_MODELS = 64


def _groups(value: Any) -> Any:
    """One group may stand alone, as a list or as names with commas. Semicolons then part the groups."""
    if isinstance(value, str):
        return [group.split(",") for group in value.split(";") if group]
    return [value] if isinstance(value, list | tuple) and value and isinstance(value[0], str) else value


# Not among the settings that make a run: they change as models are added, and no trial depends on them.
Groups = Annotated[
    tuple[Annotated[tuple[Text, ...], Field(min_length=2)], ...], BeforeValidator(_groups), Field(exclude=True)
]


class CrossModel(Settings):
    """The settings of an experiment on several models: near twins of the first, and the kinds of the given pairs."""

    twins: Size = Field(2, ge=0, le=16)
    twin_noise: float = Field(0.05, gt=0, le=1)
    seed_variants: Groups = ()
    base_instruct: Groups = ()
    family: Groups = ()

    def kinds(self) -> dict[str, tuple[tuple[str, ...], ...]]:
        """The stated groups, from the closest kind to the most distant."""
        return {"seed": self.seed_variants, "base_instruct": self.base_instruct, "family": self.family}
