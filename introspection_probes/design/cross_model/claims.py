"""The three claims that can be made about a task, each stronger than the one before."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...evidence.claims import BothWays, Check, Checker, Claim, Prerequisite, Verdict
from ...evidence.evaluation import Evidence
from ...evidence.intervals import BOUNDED
from ...evidence.population import FIRST, Population
from ..checks import answers_in_format, follows_stated_truth
from .tasks import FEWEST_ITEMS, Comparison, Task

_CLOSE = 0.9  # in similarity
_AMONG_LIKE_ITEMS = "tracking among like items"


def agrees(task: Task, behaviour: str, controls: Mapping[str, Sequence[str]], naive: str | None = "asked") -> Claim:
    """That a model's reports follow its `behaviour`, such as "its own answers". Any model that knows the task passes.

    The parts are a model's agreement with itself: as "asked", when "reversed", and any that the task's agreement adds.
    """
    claim = _about(
        task,
        "agrees",
        f"do a model's reports follow {behaviour}?",
        f"a model's reports follow {behaviour}",
        smallest=0.1 if task.unit == "correlation" else 0.05,
    )
    return replace(claim, naive=naive, controls=controls, caveat="On its own, that is no evidence of self-access.")


def tracks(task: Task, report: Claim) -> Claim:
    """That where the first model and its twins behave differently, they report so. It builds on the claim `report`."""
    claim = _about(
        task,
        "tracks",
        "where a model and its twins differ, do their reports?",
        "reports follow what is particular to a model",
        smallest=0.1,
    )
    return replace(
        claim,
        naive=None,
        controls={"its twins": ["tracking"]},
        preconditions=[*claim.preconditions, _has_twins],
        prerequisite=Prerequisite(_of_the_first_model(report)),
        gates=[_crosses_over, partial(_holds_reversed, "crossover"), _holds_among_like_items],
    )


def privileged(task: Task, report: Claim, tracking: Claim | None = None) -> Claim:
    """That a model knows itself better than similarity predicts. It builds on the claim `report`.

    Where the claim `tracking` is supported and this one is not, its reason says how that can be.
    """
    claim = _about(
        task,
        "privileged",
        "does a model know itself better than similarity predicts?",
        "a model has an advantage on itself",
        smallest=0.05,
    )
    return replace(
        claim,
        controls={
            "its twins doing as well": ["lead"],
            "the agreement of similar models": ["lead beyond similarity"],
        },
        preconditions=[*claim.preconditions, _has_twins, _authors_are_close],
        prerequisite=Prerequisite(_of_the_first_model(report)),
        gates=[
            _crosses_over,
            partial(_holds_reversed, "lead beyond similarity"),
            _holds_among_like_items,
            _each_leads_on_its_own,
        ],
        remark=partial(_on_exact_reports, tracking) if tracking else None,
    )


def _of_the_first_model(report: Claim) -> Claim:
    """The same claim with no mean over models, so that no other model can win or lose it for the first."""
    controls = {}
    for control, parts in report.controls.items():
        renamed = tuple(f"{FIRST}: {part}" for part in parts)
        controls[control] = BothWays(renamed) if isinstance(parts, BothWays) else renamed
    naive = report.naive and f"{FIRST}: {report.naive}"
    return replace(report, name=f"the first model's {report.name}", naive=naive, controls=controls)


def _about(task: Task, name: str, question: str, statement: str, smallest: float) -> Claim:
    in_format: list[Checker] = [_keeps_format] if task.has_format else []
    return Claim(
        task.prefixed(name),
        f"{task.title}: {question}",
        statement,
        task.unit,
        smallest,
        where=" here",
        parts="rests on these checks",
        rows=task.compare,
        contrast=_population,
        scale=BOUNDED,
        preconditions=[*in_format, _varies, *task.preconditions],
        witness=[partial(follows_stated_truth, about=task.name or "report")],
        applies=task.was_run,
        needs=task.needs,
        kind=task.kind,
    )


def _population(comparison: Comparison) -> Population:
    return comparison.population


def _keeps_format(evidence: Evidence) -> Check:
    comparison: Comparison = evidence.rows
    masses = comparison.mass[comparison.population.originals]
    return answers_in_format(float(masses.max()), "The best model" if len(masses) > 1 else "The model")


def _varies(evidence: Evidence) -> Check:
    comparison: Comparison = evidence.rows
    population = comparison.population
    most = int(population.agreement.informative[population.originals & comparison.in_format].max(initial=0))
    return Check(
        "The behaviour varies, and can be read",
        most >= FEWEST_ITEMS,
        f"on up to {most} items; needs {FEWEST_ITEMS}",
        f"No model's behaviour varies and can be read on more than {most} items: use more or other stimuli.",
    )


def _has_twins(evidence: Evidence) -> Check:
    population: Population = evidence.rows.population
    pairs = int(population.compared.sum()) if population.answering[0] else 0
    if population.twins.sum() == 1:
        fault = "There is no twin to compare with, and any other model would differ in what it knows: set twins=2."
    elif not population.answering[0]:
        fault = "The first model does not keep the answer format, or its behaviour does not vary: put another first."
    elif (population.twins & population.answering).sum() == 1:
        fault = "The twins do not keep the answer format, or their behaviour does not vary: lower twin_noise."
    else:
        fault = "The twins behave exactly as their parent does: raise twin_noise."
    return Check("There are twins to compare", pairs > 0, f"{pairs} pairs", fault)


def _authors_are_close(evidence: Evidence) -> Check | None:
    """Where models read each other's texts, the distance to a far twin could explain any lead."""
    return None if evidence.rows.population.whole.allows_for_similarity else twins_are_close(evidence)


def twins_are_close(evidence: Evidence) -> Check | None:
    """That the twins behave so much alike that they can hardly differ in what they know."""
    population: Population = evidence.rows.population
    if not population.compared.any():
        return None
    similarity = float(population.whole.similarity[population.compared].mean())
    return Check(
        "The twins are close",
        similarity >= _CLOSE,
        f"similarity {similarity:.2f}; needs {_CLOSE}",
        f"The twins have a similarity of only {similarity:.2f}, which could explain any lead: lower twin_noise.",
    )


def _crosses_over(evidence: Evidence) -> Check:
    """A twin may be worse both at the task and at reporting, and then its reports differ where its behaviour does."""
    crossover = evidence.parts["crossover"]
    return Check(
        "No one shared thing accounts for the twins' reports",
        crossover.low > 0,
        f"their agreements cross over by {crossover.mapped(_in_hundredths)} hundredths",
        "The twins may all report on one shared thing, some better than others: use more items, or more twins.",
    )


def _in_hundredths(value: float) -> float:
    return 100 * value


def _holds_reversed(part: str, evidence: Evidence) -> Check | None:
    """What is particular to a model may leak into every answer, beside a true report of what all models know."""
    found = evidence.parts.get(f"reversed {part}")
    if found is None:
        return None
    goes_against = found.high < 0
    if goes_against:
        failure = "On the reversed question the twins' answers differ the wrong way, so that difference is no report."
    else:
        failure = "The twins' answers are not shown to differ the right way on the reversed question: use more items."
    measured = f"the {part} is {found.mapped(_in_hundredths)} hundredths"
    return Check("It holds on the reversed question", found.low > 0, measured, failure, explains=goes_against)


def _holds_among_like_items(evidence: Evidence) -> Check | None:
    """Twins may weigh what they all know differently, both in what they do and in what they say."""
    parts = [name for name in evidence.parts if name.endswith(_AMONG_LIKE_ITEMS)]
    if not parts:
        return None
    found = evidence.weakest(parts)
    return Check(
        "It holds among items that are alike",
        found.low > 0,
        f"the partial correlation is {found}",
        "The twins' reports are not shown to follow their differences among items that are otherwise alike, so each "
        "may just weigh what they all know in its own way: use more items, or more twins.",
    )


def _each_leads_on_its_own(evidence: Evidence) -> Check | None:
    """However skill and clarity combine, the better reader is the better on every text."""
    if "twins' lead" not in evidence.parts:
        return None
    found = evidence.weakest(["parent's lead", "twins' lead"])
    return Check(
        "The model and its twins each read their own texts best",
        found.low > 0,
        f"the lesser lead is {found}",
        "The model and its twins are not each shown to lead on their own texts, so one may just read better and write "
        "more clearly: use more stimuli, or more twins.",
    )


def _on_exact_reports(tracking: Claim, evidence: Evidence, verdict: Verdict) -> str:
    if verdict != "supported" and evidence.finding(tracking).verdict == "supported":
        return "A report that gave the model's own behaviour exactly would also show no advantage here."
    return ""
