"""A trial: a prompt, and the interventions made while a model reads it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ..errors import InputError, excerpt
from ..listing import listed
from .interventions import Intervention
from .prompts import Chat, FrozenPrompt, Prompt, freeze, is_message, is_token, is_tokenized, tokenized_rows

if TYPE_CHECKING:
    from ..engine.model import Model


@dataclass(frozen=True, init=False, slots=True)
class Trial:
    """A prompt (text, token ids or chat messages) and the interventions made while the model reads it.

    `sample` numbers repeated samples of one trial. Left out, repeats within a call count up from zero.
    """

    prompt: FrozenPrompt
    interventions: tuple[Intervention, ...]
    sample: int | None

    def __init__(
        self,
        prompt: Prompt | FrozenPrompt,
        interventions: Iterable[Intervention] | Intervention = (),
        sample: int | None = None,
    ) -> None:
        changes = tuple(interventions) if isinstance(interventions, (list, tuple, Iterable)) else (interventions,)
        for intervention in changes:
            if not isinstance(intervention, Intervention):
                raise InputError(
                    f"Expected an intervention such as Inject(vector, layer), not {excerpt(repr(intervention))}."
                )
        object.__setattr__(self, "prompt", freeze(prompt))
        object.__setattr__(self, "interventions", changes)
        object.__setattr__(self, "sample", sample)

    def tokens(self, model: "Model") -> Tensor:
        """The prompt as the model reads it, `[1, position]`: the input for TransformerLens."""
        return model.tokens_of(self)

    def hooks(self, model: "Model") -> list[tuple[Any, Callable[..., Any]]]:
        """The interventions as TransformerLens's `fwd_hooks`, with their doses and spans worked out."""
        return model.hooks_of(self)


Trials = Iterable[Trial | Prompt] | Trial | Prompt


def as_trials(trials: Any) -> list[Trial]:
    """A bare prompt stands for a trial with no interventions, and a single trial for a list of one."""
    if is_tokenized(trials):
        return list(map(Trial, tokenized_rows(trials)))
    items = [trials] if isinstance(trials, Trial | Chat) or is_message(trials) else listed(trials, "trials")
    if items and (is_message(items[0]) or is_token(items[0])):
        items = [items]
    return [item if isinstance(item, Trial) else Trial(item) for item in items]
