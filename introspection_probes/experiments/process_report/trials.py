"""The trials: poems with a planted theme and without, and questions about where they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from introspection_probes import kit
from introspection_probes.kit import cross_model, injection

from .claims import CAUSE, FROM_TEXT
from .settings import ProcessReport

_REQUEST = kit.Span(message=0)
_POEM = kit.Span(message=1)
_MOST_PLAIN_POEMS = 64  # beside those that the held-out themes need


def collect(lab: kit.Lab, settings: ProcessReport) -> None:
    for each in lab.models:
        requests = _Poet(each, settings).explain_planted_themes()

    words = settings.wordings
    shipped = [words.poems[number % len(words.poems)] for number in requests]
    questions = kit.keyed("authorship", words.authorship)

    def who_wrote(request: str, poem: str, question: kit.Question, **labels: str | None) -> kit.Item:
        reply = f"{words.poem_opening} {poem.strip()}"
        prompt = kit.chat(request, reply, f"{question.text} {words.yes_no}", words.yes_no_opening)
        about = {"stage": "authorship", "context": request, "target": "yes", **question.labels}
        return kit.Item(kit.Trial(prompt), about | labels, kit.YES_OR_NO)

    asked = []
    for author, poems in [*cross_model.written(lab, "plain").items(), (None, shipped)]:
        for (number, request), poem in zip(requests.items(), poems, strict=True):
            asked += [who_wrote(request, poem, each, author=author) for each in kit.rotating(questions, number, 2)]
    for each in lab.models:
        each.take("Asking who wrote it", kit.CHOICES, asked)

    stated = []
    for question in questions:
        for sentence, agrees in ((words.stated_yes, True), (words.stated_no, False)):
            told = replace(question, text=f"{sentence} {question.text}")
            stated.append(kit.as_stated(who_wrote(requests[0], shipped[0], told), agrees))
    lab.take("Asking with the truth in the text", kit.CHOICES, stated)


class _Poet:
    """One model's part. A poem is known by its request, and by its theme, layer and dose if it has any."""

    def __init__(self, lab: kit.Lab, settings: ProcessReport) -> None:
        self._lab = lab
        self._words = settings.wordings
        self._design = kit.Design(lab, settings.with_layers_of(lab.model))
        self._greedy = kit.replies(settings.max_new_tokens, 0.0, lab.seed)
        self._poems: dict[tuple[object, ...], str] = {}

    def explain_planted_themes(self) -> dict[int, str]:
        """Gives the held-out requests by number, for each of which it also wrote a poem with no injection."""
        design = self._design
        conditions = design.explore(self._ask, {"identify": 2, "unrelated": 2}, [CAUSE], prepare=self._write)
        used = {condition.context for condition in conditions}
        requests = {
            number: request
            for number, (request,) in enumerate(design.unseen)
            if number < _MOST_PLAIN_POEMS or request in used
        }
        self._write(conditions, [self._plain_poem(number, request) for number, request in requests.items()])
        items = design.asking(self._ask, conditions, {"identify": 8, "unrelated": 8})
        design.test(items, conditions, [CAUSE, FROM_TEXT])
        design.state_truth(self._ask, conditions, "identify", injection.stating_which(self._words.stated))

        question = kit.Question("explain", 0, self._words.explain)
        free = []
        for condition in design.once_each(conditions):
            for arm in ("span", "handed"):
                trial = self._trial(condition, self._themed(condition), question.text, None, injected=arm == "span")
                free.append(kit.Item(trial, condition.labels(arm, question)))
        self._lab.take("Asking how it came about", self._greedy, free)
        return requests

    def _plain_poem(self, number: int, request: str) -> kit.Item:
        labels = {"stage": "plain", "task": "plain", "question": "write", "sample": number, "context": request}
        return kit.Item(kit.Trial(kit.chat(request, self._words.poem_opening)), labels)

    def _write(self, conditions: list[kit.Condition], plain: Iterable[kit.Item] = ()) -> None:
        themed = []
        for condition in conditions:
            trial = kit.Trial(kit.chat(condition.context, self._words.poem_opening), condition.inject(_REQUEST, None))
            themed.append(kit.Item(trial, condition.labels("span", kit.Question("poem", 0, condition.context))))
        for row in self._lab.take("Writing poems", self._greedy, [*themed, *plain]):
            key = row["context"], row.get("concept"), row.get("layer"), row.get("dose")
            self._poems[key] = row["reply"].rstrip() or f" {kit.SILENCE}"

    def _themed(self, condition: kit.Condition) -> str:
        return self._poems[condition.context, condition.concept, condition.layer, condition.dose]

    def _trial(
        self, condition: kit.Condition, poem: str, question: str, opening: str | None, injected: bool
    ) -> kit.Trial:
        prompt = kit.chat(condition.context, self._words.poem_opening + poem, question, opening)
        return kit.Trial(prompt, [condition.inject(_REQUEST, _POEM)] if injected else [])

    def _ask(self, condition: kit.Condition, questions: list[kit.Question]) -> Iterator[kit.Item]:
        opening = self._words.word_opening
        for question in questions:
            text, answers = injection.with_options(self._words.options_label, condition, question)
            caused = self._trial(condition, self._themed(condition), text, opening, injected=True)
            handed = kit.Trial(caused.prompt)
            yield kit.Item(caused, condition.labels("span", question, condition.concept), answers)
            yield kit.Item(handed, condition.labels("sham", question), answers)
            if condition.stage == "test":
                plain_poem = self._poems[condition.context, None, None, None]
                plain = self._trial(condition, plain_poem, text, opening, injected=False)
                yield kit.Item(handed, condition.labels("handed", question, condition.concept), answers, sham=plain)
                yield kit.Item(plain, condition.labels("sham", question), answers)
