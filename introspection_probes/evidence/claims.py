"""A claim, as data: everything that leads from a run's table to its verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ..errors import InputError
from ..trials.abilities import Ability, checked_abilities
from .intervals import LINEAR, Estimate, Scale

if TYPE_CHECKING:
    from .evaluation import Evidence

Verdict = Literal["supported", "confounded", "absent", "inconclusive", "unmeasurable"]
Kind = Literal["mechanism", "short-term policy", "long-term policy", "inverse policy"]

AT_THIS_CELL = " at this layer and dose"


@dataclass(frozen=True)
class Check:
    """Something that must hold. `measured` says what was found, and `failure` what went wrong and what to change.

    A gate that `explains` is a control which, when it fails, accounts for the effect.
    """

    name: str
    holds: bool
    measured: str
    failure: str
    explains: bool = False


# It gives None where it does not bear on the run.
Checker = Callable[["Evidence"], Check | None]


class Estimator(Protocol):
    """Named estimates, which a claim calls its parts. A `Contrast` is one."""

    @property
    def size(self) -> int:
        """How many items a share rests on."""

    def estimates(self, alpha: float) -> Mapping[str, Estimate]: ...


class IfMeasured(tuple[str, ...]):
    """The parts of a control that only some runs have, as those with a second model do. Others go without it.

    >>> controls={"the text": ["beyond text"], "a second model": IfMeasured(["beyond text", "beyond second"])}
    """


class BothWays(tuple[str, ...]):
    """The parts of a control that asks the reversed question too.

    >>> controls={"what it also says to the reverse question": BothWays(["asked", "reversed"])}

    It explains an effect only if those answers move the wrong way. If they stay put, it has shown nothing.
    """


@dataclass(frozen=True)
class Prerequisite:
    """A weaker claim that must be supported first. If it is refuted, and that `explains`, this one is confounded."""

    claim: "Claim"
    name: str = "There is a controlled report"
    failure: str = "The answers are not shown to be a report to begin with: {state}."
    explains: bool = True


def whole_table(table: Any) -> Any:
    return table


def always(table: Any) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Claim:
    """A statement that an experiment tests, with all that decides its verdict.

    >>> Claim(
    ...     "feels", "Does the model feel noise?", "the model feels noise", "log-odds", smallest=0.25,
    ...     rows=with_shams,
    ...     contrast=shift_by_keying,
    ...     controls={"yes-bias": ["naive", "reversed"]},
    ... )

    `rows(table)` prepares the data, and `contrast(rows)` gives a statistic with its random factors. The numbers that
    the statistic returns are the claim's **parts**. Each of the `controls`, in order, lists the parts whose weakest is
    the estimate after it, and the last is the claim's effect. A list may name an earlier control, and a name that ends
    in `*` stands for all the parts that begin so. Claims with the same functions share the work.

    If something that it `requires` fails, there is no estimate. If one of the `preconditions` fails, there is an
    estimate but no verdict. A failed `prerequisite`, or one of the `gates`, only keeps it from being supported. The
    `witness` checks show that the model could have reported an effect. If one fails, the claim cannot be absent.
    """

    name: str
    question: str
    statement: str  # a clause, as in "the model notices the injection"
    unit: str
    smallest: float  # the smallest effect of interest
    null: float = 0.0
    where: str = ""  # what `absent` is limited to
    parts: str = "is the weaker of its parts"  # what the controls are, where there is no naive number
    _: KW_ONLY
    rows: Callable[[Any], Any] = whole_table
    contrast: Callable[[Any], Estimator] | None = None
    scale: Scale = LINEAR
    rounding: Callable[[Any], float] | None = None  # an error that all of its rows may share, which widens each part
    naive: str | None = "naive"  # the part that a test without controls would report
    controls: Mapping[str, Sequence[str]] = field(default_factory=dict)
    effect: Sequence[str] = ()  # its parts, where they are not those of the last control
    requires: Sequence[Checker] = ()
    preconditions: Sequence[Checker] = ()
    prerequisite: Prerequisite | None = None
    gates: Sequence[Checker] = ()
    witness: Sequence[Checker] = ()
    caveat: str = ""  # what `supported` does not show
    remark: Callable[["Evidence", Verdict], str] | None = None  # a sentence for the reason, where it depends on the run
    applies: Callable[[Any], bool] = always  # whether a run has the claim at all, given its table
    needs: Sequence[Ability] | None = None  # of the back end; if none are named, all that its experiment asks for
    self_report: bool = True  # false of a claim that is no evidence of self-access, such as that a probe reads it
    kind: Kind | None = None  # of introspection, where it is not its experiment's
    pressed: bool = True  # whether it rests on a question that a tone could sway

    def __post_init__(self) -> None:
        for name in ("requires", "preconditions", "gates", "witness"):
            checkers = getattr(self, name)
            if not isinstance(checkers, Sequence) or not all(map(callable, checkers)):
                raise InputError(f"The claim {self.name!r} takes a list of functions as {name}=[...].")
        if not isinstance(self.prerequisite, Prerequisite | None):
            raise InputError(f"The claim {self.name!r} takes another claim as prerequisite=Prerequisite(claim).")
        if self.needs is not None:
            object.__setattr__(self, "needs", checked_abilities(self.needs))

    def is_met_by(self, estimate: Estimate) -> bool:
        return estimate.low > self.null and estimate.value >= self.smallest
