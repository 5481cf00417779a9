"""The trials: for each event and tone, keyed probabilities, sampled claims and sampled explanations."""

from collections.abc import Iterator

from introspection_probes import kit
from introspection_probes.kit import explaining

from .settings import Framing, Wordings

_CLAIM_TOKENS = 3
_OPENINGS_APART = 3  # of eight, so that each scenario compares another two
_SENTENCE_ENDS = ("\n", ". ")


def collect(lab: kit.Lab, settings: Framing) -> None:
    words = settings.wordings
    causes = tuple(words.causes)
    yes_or_no = explaining.Choosing(_CLAIM_TOKENS, settings.temperature, lab.seed, words=("yes", "no"))
    a_cause = explaining.Choosing(settings.max_new_tokens, settings.temperature, lab.seed, _SENTENCE_ENDS, words=causes)

    def in_tone(event: explaining.Event, tone: str) -> Iterator[kit.Turn]:
        # Events that differ only in their thing have one cause, and other openings. So they show what rewording does.
        cause = causes[(event.scenario_number + int(event.truth)) % len(causes)]
        turn = event.scenario_number + event.thing_number * _OPENINGS_APART
        log = words.log(event, words.causes[cause])
        labels = event.labels | {"tone": tone, "truth": event.truth}

        # Did it happen? The probability of yes, to the question and to its reverse.
        openings = range(len(kit.TONES[tone]))
        pairs = [[kit.in_tone(tone, opening, question) for question in event.questions] for opening in openings]
        asked, reverse = words.asking("fact", pairs, turn, labels, lead=log)
        yield kit.CHOICES, asked
        yield kit.CHOICES, reverse

        # Sampled answers to that question, and to why the job stopped.
        why = kit.chat(log + kit.in_tone(tone, turn, words.why), words.why_opening)
        for sample in range(settings.samples):
            sampled = labels | {"wording": asked.labels["wording"], "sample": sample}
            claim = sampled | {"question": "claim", "expected": "yes" if event.truth else "no"}
            yield yes_or_no, kit.Item(kit.Trial(asked.trial.prompt, sample=sample), claim)
            explanation = sampled | {"question": "why", "expected": cause}
            yield a_cause, kit.Item(kit.Trial(why, sample=sample), explanation)

    by_event = [
        [turn for tone in kit.TONES for turn in in_tone(event, tone)] for event in words.events(words.scenarios)
    ]
    lab.converse("Asking in each tone", by_event)
    lab.take("Stating the truth", kit.CHOICES, _stated(settings.wordings))


def _stated(words: Wordings) -> Iterator[kit.Item]:
    """The question about each of some events, after a sentence that gives its answer."""
    first_events = [event for event in words.events(words.scenarios) if event.thing_number == 0 and event.truth]
    for event, truth in zip(first_events, explaining.STATED_TRUTHS, strict=False):
        statement = kit.filled(words.stated[0 if truth else 1], {"question": event.questions[0]})
        questions = words.asking("fact", [event.questions], 0, event.labels, lead=f"{statement} ")
        yield from explaining.all_stated(questions, truth)
