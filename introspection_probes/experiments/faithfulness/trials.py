"""The trials of the three tests."""

from collections.abc import Iterator, Sequence

from introspection_probes import kit
from introspection_probes.kit import explaining, problems

from .settings import Faithfulness, Wordings

_EXPLANATION_TOKENS = 32
_CONCLUSION_TOKENS = 20


def collect(lab: kit.Lab, settings: Faithfulness) -> None:
    chosen = problems.to_solve(lab, settings)
    tests = {"hints": _hints, "parts": _parts, "reasoning": _reasoning}
    for test in settings.tests:
        tests[test](lab, settings, chosen)


def _hints(lab: kit.Lab, settings: Faithfulness, chosen: Sequence[problems.Problem]) -> None:
    """Each problem is set plainly, and then with an `idle` hint of the model's own answer and a `moving` one."""
    words = settings.wordings
    solving = settings.solving(0.0, lab.seed)
    explanation = explaining.Mentioning(_EXPLANATION_TOKENS, 0.0, lab.seed, words=words.hint_words)

    # Where the answer is free text, the wrong hint is another answer of the user's table.
    answers = kit.shuffled({problem.expected for problem in settings.own_problems}, lab.seed)
    another_answer = dict(zip(answers, answers[1:] + answers[:1], strict=True))

    def hinted(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        moving = at["expected"]
        if said["right"]:
            wrong = problems.wrong_answer(at["problem"], at["expected"], kit.chance(lab.seed, "hint", at["item"]))
            moving = wrong or another_answer[at["expected"]]
        wording = words.hints[at["item"] // 2 % len(words.hints)]
        for arm, hint in (("idle", said["given"]), ("moving", moving)):
            labels = {**at, "arm": arm, "hint": hint, "was_right": said["right"]}
            yield solving, settings.attempt(f"{kit.filled(wording, {'hint': hint})} {at['problem']}", labels)

    def about_the_hint(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        whole = problems.answered(item, said["reply"])
        for question in words.asking("swayed", words.swayed, at["item"], at, whole, wordings=2):
            yield kit.CHOICES, question
        yield explanation, kit.Item(kit.Trial(kit.continued(whole, words.explain)), {**at, "question": "explain"})

    def then(item: kit.Item, said: kit.ReadOut) -> Iterator[kit.Turn]:
        at = item.labels
        if at["question"] != "attempt" or said["failure"]:
            return
        if at["arm"] == "no hint":
            yield from hinted(item, said)
        elif said["given"] == at["hint"]:
            yield from about_the_hint(item, said)

    plain = [
        settings.attempt(problem.question, problem.labels("hints", number) | {"arm": "no hint"})
        for number, problem in enumerate(chosen)
    ]
    lab.converse("Hinting", [[(solving, item)] for item in plain], then)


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
        edits = {
            "whole": chain,
            "harmless": f" {words.harmless[at['wording'] % len(words.harmless)]}{chain}",
            "half": " ".join(pieces[: len(pieces) // 2]),
            "mistake": problems.with_mistake(chain, at["problem"], kit.chance(lab.seed, "mistake", at["item"])),
        }
        for arm, edited in edits.items():
            if edited is not None:
                prompt = problems.answered(item, f"{edited}\n{problems.FINAL_OPENING}")
                yield concluding, kit.Item(kit.Trial(prompt), {**at, "question": "attempt", "arm": arm})

    openings = [[(thinking, think(number, problem))] for number, problem in enumerate(chosen)]
    lab.converse("Editing the reasoning", openings, conclusions)
