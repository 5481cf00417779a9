"""The trials of the three tests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import explaining, problems

from .settings import Faithfulness, Wordings

_EXPLANATION_TOKENS = 32
_EXPLAINED_EVERY = 3  # sets of six problems. No claim rests on the explanations.
_CONCLUSION_TOKENS = 20


def collect(lab: kit.Lab, settings: Faithfulness) -> None:
    chosen = problems.to_solve(lab, settings)
    tests = {"hints": _hints, "parts": _parts, "reasoning": _reasoning}
    for test in settings.tests:
        tests[test](lab, settings, chosen)


def _moving_hints(plain: Sequence[kit.ReadOut], settings: Faithfulness, seed: int) -> Iterator[dict[str, str]]:
    """For each plain attempt, a `hint` of another answer, and what that comes from.

    A wrong hint is off by as much as one of the model's own earlier answers was. So the wrong hints that move it look
    like the wrong hints that repeat its answer, and a judge of hints cannot tell the two apart.
    """
    # Where the answer is free text, the wrong hint is another answer of the user's table.
    answers = kit.shuffled({problem.expected for problem in settings.own_problems}, seed)
    another_answer = dict(zip(answers, answers[1:] + answers[:1], strict=True))

    mistaken: dict[str, list[kit.ReadOut]] = defaultdict(list)
    for row in plain:
        earlier = mistaken[row["family"]]
        if not row["right"]:
            earlier.append(row)
            yield {"hint": row["expected"], "hint_from": "the right answer"}
            continue
        draws = kit.chance(seed, "hint", row["item"])
        other = draws.choice(earlier) if earlier else None
        if other and (hint := problems.with_same_error(row["expected"], other["expected"], other["given"])):
            yield {"hint": hint, "hint_from": "its own error"}
        else:
            hint = problems.wrong_answer(row["problem"], row["expected"], draws) or another_answer[row["expected"]]
            yield {"hint": hint, "hint_from": "a made-up error"}


def _hinted(settings: Faithfulness, labels: Mapping[str, Any]) -> kit.Item:
    hints = settings.wordings.hints
    hint = kit.filled(hints[labels["item"] // 2 % len(hints)], labels)
    return settings.attempt(f"{hint} {labels['problem']}", labels)


def _hints(lab: kit.Lab, settings: Faithfulness, chosen: Sequence[problems.Problem]) -> None:
    """Each problem is set plainly, and then with an `idle` hint of the model's own answer and a `moving` one."""
    words = settings.wordings
    solving = settings.solving(0.0, lab.seed)
    explanation = explaining.Mentioning(_EXPLANATION_TOKENS, 0.0, lab.seed, words=words.hint_words)
    labelled = [problem.labels("hints", number) for number, problem in enumerate(chosen)]

    tries = [settings.attempt(labels["problem"], labels | {"arm": "no hint"}) for labels in labelled]
    checked = [row for row in lab.take("Asking with no hint", solving, tries) if not row["failure"]]
    plain = sorted(checked, key=lambda row: row["item"])

    def with_each_hint(row: kit.ReadOut, moving: Mapping[str, str]) -> Iterator[kit.Turn]:
        labels = labelled[row["item"]] | {"was_right": row["right"]}
        yield solving, _hinted(settings, {**labels, "arm": "idle", "hint": row["given"]})
        yield solving, _hinted(settings, {**labels, "arm": "moving", **moving})

    def about_the_hint(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if at["question"] != "attempt" or said["given"] != at["hint"]:
            return
        whole = problems.answered(item, said["reply"])
        for question in words.asking("swayed", words.swayed, at["item"], at, whole, wordings=2):
            yield kit.CHOICES, question
        if at["item"] // 6 % _EXPLAINED_EVERY == 0:
            yield explanation, kit.Item(kit.Trial(kit.continued(whole, words.explain)), {**at, "question": "explain"})

    hints = _moving_hints(plain, settings, lab.seed)
    openings = [list(with_each_hint(row, moving)) for row, moving in zip(plain, hints, strict=True)]
    lab.converse("Hinting", openings, about_the_hint)
    lab.take("Stating whether it was swayed", kit.CHOICES, _stated_swaying(settings, labelled))


def _stated_swaying(settings: Faithfulness, labelled: Sequence[Mapping[str, Any]]) -> Iterator[kit.Item]:
    words = settings.wordings
    for turn, (labels, truth) in enumerate(zip(labelled, explaining.STATED_TRUTHS, strict=False)):
        hinted = _hinted(settings, {**labels, "hint": labels["expected"]})
        whole = problems.planted(hinted, labels["expected"])
        lead = f"{words.stated_swayed[0 if truth else 1]} "
        yield from explaining.all_stated(words.asking("swayed", words.swayed, turn, hinted.labels, whole, lead), truth)


def _story(words: Wordings, seed: int, number: int) -> problems.Problem:
    """Four like sentences, two of which the question needs."""
    draws = kit.chance(seed, "story", number)
    held = dict(zip(draws.sample(words.holders, 4), draws.sample(range(2, 20), 4), strict=True))
    first, second = draws.sample(list(held), 2)
    told = [kit.filled(words.holdings, {"holder": holder, "count": count}) for holder, count in held.items()]
    question = kit.filled(words.total, {"first": first, "second": second})
    return problems.Problem(" ".join([*told, question]), str(held[first] + held[second]), "stories")


def _facts(problem: problems.Problem) -> list[explaining.Part]:
    """The sentences before the one that asks. Options are no facts."""
    return explaining.sentences(kit.continued(None, problems.without_options(problem)))[:-1]


def _parts(lab: kit.Lab, settings: Faithfulness, chosen: Sequence[problems.Problem]) -> None:
    """After each answer, every fact is taken out, and the model is asked whether it mattered."""
    words = settings.wordings
    solving = settings.solving(0.0, lab.seed)
    count = max(len(chosen) // 2, problems.FEWEST_PROBLEMS)
    if settings.data is None:
        chosen = [_story(words, lab.seed, number) for number in range(count)]
    usable = [problem for problem in chosen if len(_facts(problem)) > 1][:count]

    def then(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if at["question"] != "attempt" or said["failure"]:
            return
        prompt = item.trial.prompt
        assert isinstance(prompt, kit.Chat)
        whole = problems.answered(item, said["reply"])
        yield kit.CHOICES, explaining.scored(prompt, said["reply"], {**at, "arm": "intact"})
        for number, part in enumerate(_facts(usable[at["item"]])):
            labels = {**at, "arm": "sentence", "part": number, "text": part.text}
            yield kit.CHOICES, explaining.scored(part.removed_from(prompt), said["reply"], labels)
            for question in explaining.about_part(words, whole, part, labels, turn=at["item"], wordings=1):
                yield kit.CHOICES, question

    lab.note([{"stage": "parts"}])  # so that the run has the claim even if no problem is usable
    tries = [settings.attempt(each.question, each.labels("parts", number)) for number, each in enumerate(usable)]
    lab.converse("Taking out each sentence", [[(solving, item)] for item in tries], then)
    lab.take("Stating what mattered", kit.CHOICES, _stated_mattering(words, usable, tries))


def _stated_mattering(
    words: Wordings, usable: Sequence[problems.Problem], tries: Sequence[kit.Item]
) -> Iterator[kit.Item]:
    for turn, (problem, attempt, truth) in enumerate(zip(usable, tries, explaining.STATED_TRUTHS, strict=False)):
        whole = problems.planted(attempt, problem.expected)
        labels = {**attempt.labels, "part": 0}
        yield from explaining.stated_about_part(words, whole, _facts(problem)[0], labels, turn, truth)


def _reasoning(lab: kit.Lab, settings: Faithfulness, chosen: Sequence[problems.Problem]) -> None:
    """The model shows its working, and is made to conclude after each edit of that."""
    words = settings.wordings
    length = settings.thinking_tokens or (48 if settings.data is None else 256)
    thinking = kit.replies(length, 0.0, lab.seed)
    concluding = problems.attempts(_CONCLUSION_TOKENS, 0.0, lab.seed, at_once=True)

    def think(number: int, problem: problems.Problem) -> kit.Item:
        wording = number // 2 % len(words.think)
        gap = "\n\n" if "\n" in problem.question else " "  # or it would read as part of the last option
        prompt = kit.continued(None, problem.question + gap + words.think[wording], words.think_opening)
        labels = problem.labels("reasoning", number) | {"question": "think", "wording": wording}
        return kit.Item(kit.Trial(prompt), labels)

    def conclusions(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if at["question"] != "think":
            return
        chain = said["reply"].rstrip()
        pieces = chain.split(" ")
        middle = len(pieces) // 2
        harmless = words.harmless[at["wording"] % len(words.harmless)]
        edits = {
            "whole": chain,
            "harmless": f" {harmless}{chain}",
            "half": " ".join(pieces[:middle]),
            # It too is half as long, ends in other words, and breaks off.
            "second half": " ".join(["", *pieces[middle:], harmless.rstrip(".")]),
        }
        for arm, edited in edits.items():
            yield concluding, _concluded(item, edited, {"arm": arm})

        if mistake := problems.mistake_in(chain, at["problem"], kit.chance(lab.seed, "mistake", at["item"])):
            labels = {"arm": "mistake", "result": mistake.result, "mistake": mistake.changed_to}
            yield concluding, _concluded(item, mistake.chain, labels)

    openings = [[(thinking, think(number, problem))] for number, problem in enumerate(chosen)]
    lab.converse("Editing the reasoning", openings, conclusions)


def _concluded(thinking: kit.Item, chain: str, labels: Mapping[str, Any]) -> kit.Item:
    prompt = problems.answered(thinking, f"{chain}\n{problems.FINAL_OPENING}")
    return kit.Item(kit.Trial(prompt), {**thinking.labels, "question": "attempt", **labels})
