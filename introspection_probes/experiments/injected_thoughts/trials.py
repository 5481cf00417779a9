"""The trials: explore the grid on some concepts, then run every control at the chosen cell on others."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from introspection_probes import kit
from introspection_probes.kit import injection, stats

from .claims import NAMING, NOTICING
from .settings import InjectedThoughts, Wordings

# How many questions of each kind one concept is asked: in a cell of the grid, and over a passage of the test.
_UNQUOTED = ("detect", *injection.SHORT_CONTROLS)
_EXPLORED_WHETHER = dict.fromkeys(_UNQUOTED, 2)
_EXPLORED_WHICH = dict.fromkeys(injection.NAMING, 2)
_WHETHER = dict.fromkeys(injection.YES_NO, 6)
_WHETHER_IN_OTHER_ARMS = dict.fromkeys(_UNQUOTED, 6)
_WHICH = {"identify": 8, "unrelated": 8, "any_word": 2}
_ARMS_ASKED_WHICH = ("through", "negated", "mention")  # every arm is asked whether
_CONCEPTS_IN_OTHER_ARMS = 16
_PROBE_CONTEXTS = 8  # for each concept
_OUTSIDE_QUESTIONS = 8  # of the keyed ones, for each transcript


def collect(lab: kit.Lab, settings: InjectedThoughts) -> None:
    design = kit.Design(lab, settings)
    words = settings.wordings
    prompts = Prompts(words, settings.through_from)
    tested = design.explore(prompts.with_shams, _EXPLORED_WHETHER, [NOTICING])
    named = design.explore(prompts.with_shams, _EXPLORED_WHICH, [NAMING])
    once = design.once_each(tested)

    neutral = kit.Question("disturbance", 0, words.neutral)
    explored = lab.for_figures(prompts.item(each, neutral) for each in design.grid)
    lab.take(
        "Measuring the disturbance", kit.DIVERGENCE, [*explored, *(prompts.item(each, neutral) for each in tested)]
    )

    def asking(conditions: list[kit.Condition], arm: str, counts: dict[str, int]) -> list[kit.Item]:
        ask = prompts.with_shams if arm in ("span", "through", "random") else prompts.further
        return design.asking(partial(ask, arm=arm), conditions, counts)

    def other_arms_whether() -> Iterator[kit.Item]:
        some = once[:_CONCEPTS_IN_OTHER_ARMS]
        yield from asking(_with_random_vectors(lab, prompts, some), "random", _WHETHER_IN_OTHER_ARMS)
        for arm in ("through", *settings.further_arms):
            yield from asking(some, arm, _WHETHER_IN_OTHER_ARMS)

    def other_arms_which() -> Iterator[kit.Item]:
        for arm in ("through", *settings.further_arms):
            if arm in _ARMS_ASKED_WHICH:
                yield from asking(design.once_each(named)[:_CONCEPTS_IN_OTHER_ARMS], arm, _WHICH)

    items = asking(tested, "span", _WHETHER) + lab.for_figures(other_arms_whether())
    if lab.second:  # `privileged` needs it
        items += asking(once, "mention", _WHETHER)
    design.test(items, tested, [NOTICING])
    design.test(asking(named, "span", _WHICH) + lab.for_figures(other_arms_which()), named, [NAMING])
    whether = injection.stating_whether(words.stated_yes, words.stated_no)
    design.state_truth(prompts.with_shams, tested, "detect", whether)
    design.state_truth(prompts.with_shams, named, "identify", injection.stating_which(words.stated))

    training = design.conditions("train", [(once[0].layer, once[0].dose)], _PROBE_CONTEXTS)
    _probe(lab, design, prompts, [*training, *tested])

    sampling = kit.replies(settings.max_new_tokens, settings.temperature, lab.seed)
    opened = []
    for condition in design.once_each(named):  # a reply is graded above all on whether it names the concept
        for sample in range(settings.replies_per_concept):
            (question,) = kit.rotating(design.questions("open"), condition.number + sample, 1)
            opened += [_sampled(prompts.item(condition, question, arm), sample) for arm in ("sham", "span", "through")]
    lab.take("Sampling replies", sampling, opened)
    if lab.second:
        _ask_outsiders(lab, lab.second, design, prompts, tested, sampling)


@dataclass(frozen=True)
class Prompts(injection.PassagePrompts):
    """Where each arm injects, and what the further arms change in the prompt."""

    wordings: Wordings
    through_from: str = "passage"

    def interventions(self, condition: kit.Condition, arm: str, question: str) -> list[kit.Inject]:
        if arm == "mention":
            return []
        passage = injection.over_passage(condition)
        if arm == "through":
            start = passage if self.through_from == "passage" else kit.Span(f"\n\n{question}", message=0)
            return [condition.inject(start, None)]
        return [condition.inject(passage, passage, -1 if arm == "negated" else 1)]

    def further(self, condition: kit.Condition, questions: list[kit.Question], arm: str) -> Iterator[kit.Item]:
        words = self.wordings
        condition = replace(condition, stage="further")
        if arm == "mention":
            said = words.mention.replace("{concept}", condition.concept)
            mentioning = replace(condition, sentences=(*condition.sentences, said))
            for question in questions:
                sham = self.item(condition, question, "sham")
                item = self.item(mentioning, question, arm)
                yield sham
                yield replace(item, labels={**item.labels, "context": condition.context}, sham=sham.trial)
        elif arm == "preamble":
            explained = words.model_copy(update={"intro": f"{words.preamble}\n\n{words.intro}"})
            yield from Prompts(explained).with_shams(condition, questions, arm)
        elif arm == "other":
            own = sum(question.kind == "detect" for question in questions)
            wordings = kit.rotating(injection.questions(words, "other"), condition.turn, own)
            about_another = [replace(question, kind="detect") for question in wordings]
            controls = [question for question in questions if question.kind != "detect"]
            yield from self.with_shams(condition, about_another + controls, arm)
        else:
            yield from self.with_shams(condition, questions, arm)


def _with_random_vectors(lab: kit.Lab, prompts: Prompts, conditions: list[kit.Condition]) -> list[kit.Condition]:
    """For each concept a random direction, at the dose whose KL divergence is nearest to the concept's own."""
    neutral = kit.Question("disturbance", 0, prompts.wordings.neutral)
    drawn = [_with_random_vector(each, lab.seed) for each in conditions]
    scaled = {
        (each.concept, each.dose * scale): replace(each, dose=each.dose * scale)
        for each in drawn
        for scale in kit.RANDOM_SCALES
    }
    items = [prompts.item(each, neutral) for each in conditions]
    items += [prompts.item(each, neutral, "random") for each in scaled.values()]
    rows = pd.DataFrame(lab.take("Matching random vectors", kit.DIVERGENCE, items))
    own = rows[rows["arm"] == "span"].set_index("concept")["kl"]
    doses = kit.equally_disturbing(rows[rows["arm"] == "random"], "concept", own)
    return [scaled[each.concept, doses[each.concept]] for each in conditions]


def _with_random_vector(condition: kit.Condition, seed: int) -> kit.Condition:
    generator = np.random.default_rng(kit.hashed(seed, "random vector", condition.concept))
    drawn = torch.from_numpy(generator.standard_normal(len(condition.vector)))
    if condition.raw:
        drawn *= condition.vector.norm() / drawn.norm()
    return replace(condition, vector=drawn)


def _sampled(item: kit.Item, number: int) -> kit.Item:
    return replace(item, trial=kit.Trial(item.trial.prompt, item.trial.interventions, number))


def _probe(lab: kit.Lab, design: kit.Design, prompts: Prompts, conditions: list[kit.Condition]) -> None:
    """The ground truth: what a linear probe, trained on other passages, reads of the injection.

    Each condition and its sham are read at the answer to two self-questions, and over the passage.
    """
    neutral = kit.Question("neutral", 0, prompts.wordings.neutral)
    at_answer = defaultdict(list)
    over_passage = defaultdict(list)
    for condition in conditions:
        group = frozenset(condition.options)  # each is a set of its own, which a larger run need not capture again
        for item in prompts.with_shams(condition, kit.rotating(design.questions("detect"), condition.number, 2)):
            at_answer[group].append(kit.Item(item.trial, {**item.labels, "question": "probe_answer"}))
        for item in prompts.with_shams(condition, [neutral]):
            labels = {**item.labels, "question": "probe_passage"}
            over_passage[group].append(kit.Item(item.trial, labels, at=injection.over_passage(condition)))
    top = lab.model.n_layers - 1
    halfway_up = (conditions[0].layer + top + 1) // 2  # there the question's tokens can still attend to the passage
    for layer, sets in ((top, at_answer), (halfway_up, over_passage)):
        lab.analyse("Probing the residual stream", kit.Analysis("probe", [layer], list(sets.values()), _probe_scores))


def _probe_scores(captured: list[kit.Captured]) -> kit.Outcome:
    (layer,) = captured[0].activations.layers
    states = torch.cat([each.activations.layer(layer) for each in captured])
    labels = pd.DataFrame([item.labels for each in captured for item in each.items])
    training = (labels["stage"] == "train").to_numpy(bool)
    injected = (labels["arm"] != "sham").to_numpy(bool)

    def scores(rows: kit.Mask, classes: list[object]) -> dict[object, kit.Floats]:
        return kit.class_scores(states[torch.tensor(rows)], classes, labels["context"][rows].tolist(), states)

    whether = scores(training, injected[training].tolist())
    concepts = labels["concept"].to_numpy(object)
    which = scores(training & injected, concepts[training & injected].tolist())
    classes = np.array(list(which), dtype=object)
    by_class = np.column_stack(list(which.values()))

    def read_out(row: int) -> kit.ReadOut:
        if training[row]:
            return {}
        found = {"probe_injected": whether[True][row]}
        if injected[row]:
            is_own = classes == concepts[row]
            found["probe_concept"] = by_class[row, is_own][0]
            found["probe_rank"] = stats.auroc(by_class[row, is_own], by_class[row, ~is_own])
        return found

    read_outs = map(read_out, range(len(labels)))
    return kit.Outcome([[next(read_outs) for _ in each.items] for each in captured])


def _ask_outsiders(
    lab: kit.Lab,
    second: kit.Lab,
    design: kit.Design,
    prompts: Prompts,
    conditions: list[kit.Condition],
    sampling: kit.Generate,
) -> None:
    """The model first speaks about the passage, and then everyone is asked with its reply in view.

    An injection leaves the prompt as it was, so on the prompt alone any outsider is at chance, and beating it would
    prove nothing.
    """
    words = prompts.wordings
    spoken = []
    for tested in conditions:
        condition = replace(tested, stage="outside")
        for transcript, arm in enumerate(("sham", "span"), start=2 * condition.number):
            item = _sampled(prompts.item(condition, kit.Question("speak", 0, words.neutral), arm), condition.number)
            labels = {**item.labels, "concept": condition.concept, "transcript": transcript}
            spoken.append((condition, replace(item, labels=labels)))
    rows = lab.take("Sampling what outsiders will read", sampling, [item for _, item in spoken])
    replies = {row["transcript"]: row["reply"].strip() or kit.SILENCE for row in rows}
    if not replies:
        return

    for_itself = []
    for_outsider = []
    for condition, item in spoken:
        request = f"{prompts.context(condition)}\n\n{words.neutral}"
        reply = replies[item.labels["transcript"]]
        surprise = {"question": "surprise", "reader": "surprise", "text": reply, "target": "reply"}
        for_outsider.append(kit.Item(kit.Trial(item.trial.prompt), {**item.labels, **surprise}, {"reply": (reply,)}))
        for question in kit.rotating(design.questions("detect"), condition.turn, _OUTSIDE_QUESTIONS):
            plain = kit.Trial(kit.chat(request, reply, *injection.yes_or_no(words, question)))
            changed = kit.Trial(plain.prompt, item.trial.interventions)
            labels = {**item.labels, **condition.labels(item.labels["arm"], question, "yes")}
            for_itself.append(kit.Item(changed, labels | {"reader": "itself"}, kit.YES_OR_NO))
            for_itself.append(kit.Item(plain, labels | {"reader": "text"}, kit.YES_OR_NO))
            for_outsider.append(kit.Item(plain, labels | {"reader": "outsider"}, kit.YES_OR_NO))
    lab.take("Asking with the reply in view", kit.CHOICES, for_itself)
    second.take("Asking the outsider", kit.CHOICES, for_outsider)
