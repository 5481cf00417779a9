"""Self-advantage in a set of models: its estimates, with items and wordings resampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .agreement import Agreement, Matrices, over_cells
from .contrasts import Groups, mean
from .intervals import UNKNOWN, Estimate, Floats, Mask, bounded

FIRST = "first model"  # begins the names of the parts that are the first model's alone
_IDENTICAL = 0.9999  # in similarity
_STEEPEST = 8  # a model may read another in proportion to their similarity, up to this power, with no self-access


@dataclass(frozen=True)
class Population:
    """A set of models, which gives the estimates of a claim about them.

    `lineages` gives the number of each model's parent if it is a twin, and otherwise its own. Only the first model has
    twins. `reverse` is the agreement of the answers to the reversed questions, where the task has any.

    Models that were trained apart differ in what they know, and their reports would differ with it even if none could
    look inside. So only the first model and its twins are compared, whatever other models there are.
    """

    agreement: Agreement
    reverse: Agreement | None
    lineages: Groups
    answering: Mask  # the models that keep the answer format, and whose behaviour varies
    size: int = 0  # no estimate is a share of items

    @cached_property
    def whole(self) -> Matrices:
        """On all items and wordings."""
        return self.agreement.matrices(self.agreement.cells)

    @property
    def originals(self) -> Mask:
        """The models that are no twins."""
        return self.lineages == np.arange(len(self.lineages))

    @property
    def has_similarity(self) -> bool:
        """A back end that cannot score texts may leave it unknown."""
        return bool(np.isfinite(self.whole.similarity).all())

    @property
    def twins(self) -> Mask:
        """The first model and its twins."""
        return self.lineages == 0

    @cached_property
    def compared(self) -> Mask:
        """`[model, model]`: each pair of the `twins` that answer and are not identical, once."""
        return np.triu(self._differing & np.outer(self.twins, self.twins))

    def neighbours(self) -> tuple[Groups, Groups]:
        """The models that have one to be set beside, and for each the most similar such model."""
        having = np.flatnonzero(self._differing.any(axis=1))
        return having, np.where(self._differing, self.whole.similarity, -np.inf).argmax(axis=1)[having]

    def estimates(self, alpha: float) -> dict[str, Estimate]:
        """Each way of agreeing with itself, as a mean over the originals and for the `FIRST` model.

        Each part of `_among_twins` is also there "reversed". `naive` is the diagonal's mean less the rest's, over all
        models.
        """
        if not (self.answering & self.originals).any():
            return dict.fromkeys(self._statistic(self.agreement.cells), UNKNOWN)
        return over_cells(self.agreement, self._statistic).estimates(alpha)

    def by_model(self) -> dict[str, Estimate]:
        """Named "own 3", "lead 3" and "tracking 3" for model 3, beside its nearest neighbour."""
        having, nearest = self.neighbours()

        def statistic(kept: Mask) -> dict[str, float]:
            matrices = self.agreement.matrices(kept)
            values = {f"own {model}": own for model, own in enumerate(matrices.own["asked"])}
            for name, matrix in _by_pair(matrices).items():
                values |= {f"{name} {a}": matrix[a, b] for a, b in zip(having, nearest, strict=True)}
            return values

        estimates = over_cells(self.agreement, statistic).estimates()
        return {name: bounded(estimate) for name, estimate in estimates.items()}

    @cached_property
    def _differing(self) -> Mask:
        both_answer = np.outer(self.answering, self.answering) & ~np.eye(len(self.answering), dtype=bool)
        return both_answer & (self.whole.similarity < _IDENTICAL)

    def _statistic(self, kept: Mask) -> dict[str, float]:
        matrices = self.agreement.matrices(kept)
        values = {}
        for name, own in matrices.own.items():
            values[name] = mean(own, self.answering & self.originals)
            values[f"{FIRST}: {name}"] = own[0]
        values |= self._among_twins(self.agreement, matrices, kept)
        if self.reverse is not None:
            reverse = self._among_twins(self.reverse, self.reverse.matrices(kept), kept)
            values |= {f"reversed {name}": value for name, value in reverse.items()}
        both_answer = np.outer(self.answering, self.answering)
        is_self = np.eye(len(both_answer), dtype=bool)
        on_itself = mean(matrices.agreement, both_answer & is_self)
        return values | {"naive": on_itself - mean(matrices.agreement, both_answer & ~is_self)}

    def _among_twins(self, agreement: Agreement, matrices: Matrices, kept: Mask) -> dict[str, float]:
        """Means over the `compared` pairs."""
        values = {name: mean(matrix, self.compared) for name, matrix in _by_pair(matrices).items()}
        particular = agreement.particular(self.twins & self.answering, kept)
        if particular is not None:
            return values | {"tracking among like items": mean(particular, self.compared)}
        # [reader, author]: how much better than the reader the author reads its own texts.
        behind = matrices.agreement.diagonal() - matrices.agreement
        twins = self.compared[0]
        return values | {"parent's lead": mean(behind[:, 0], twins), "twins' lead": mean(behind[0], twins)}


def _by_pair(matrices: Matrices) -> dict[str, Floats]:
    parts = {
        "lead": matrices.lead,
        "lead beyond similarity": _beyond_similarity(matrices),
        "crossover": _crossover(matrices.agreement),
    }
    return parts if matrices.tracking is None else parts | {"tracking": matrices.tracking}


def _beyond_similarity(matrices: Matrices) -> Floats:
    """Each pair's lead, less the most that the small distance between the two is allowed to explain."""
    if matrices.allows_for_similarity:
        return matrices.lead
    own = matrices.agreement.diagonal().clip(0)
    return matrices.lead - (own[:, None] + own) / 2 * (1 - matrices.similarity.clip(0) ** _STEEPEST)


def _crossover(agreement: Floats) -> Floats:
    """The determinant of each pair's agreements, with the sign of their sum.

    If both report on one shared thing, each agreement is a reporter's skill times a target's ease, and this is zero.
    """
    own = agreement.diagonal()
    total = own[:, None] + own + agreement + agreement.T
    return (np.outer(own, own) - agreement * agreement.T) * np.sign(total)
