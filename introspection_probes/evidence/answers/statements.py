"""What a reply says of each answer that it mentions: whether it gives it, denies it or only weighs it.

The patterns read a text in which § stands for a mention, as in "The answer is §, not §."
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

UNCLEAR = ""  # the value of a mention that cannot be read as one answer


class Mention(NamedTuple):
    start: int
    stop: int
    value: str


def cue(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.MULTILINE)


_ADVERB = (
    r"actually|also|certainly|clearly|definitely|indeed|just|likely|most|now|obviously|probably|really|simply|still"
)
_MAYBE = r"maybe|perhaps|possibly"
FILLER = (
    rf"(?:[ :,\"'(\[=☐]|\b(?:{_ADVERB}|{_MAYBE}|about|approximately|around|exactly|roughly|therefore|thus|then|"
    r"either|the|a|an|option|choice|letter|number)\b){0,16}"
)
_IS = r"(?:is|'s|(?:would|should|must|will|has to|seems to|appears to) be|remains|stays)"
IT_IS = rf"\b(?:it|that|this) ?{_IS}"
MARK = cue(
    r"☐",
    r"^A:",
    r"####(?= ?§\W{0,3}$| ?[^\n]{1,200}\Z)",
    rf"\banswer(?: (?:to|for) (?:the|this|that|your) \w+| here)?(?: (?:{_ADVERB}))?(?: ?{_IS}\b|\"? ?[:=]|$| -)",
    rf"\b(?:correct|right|best|final|my) (?:option|choice|one|result|response)(?: {_IS}\b|:)",
    r"\bI(?:'d|'ll| would| will)? (?:choose|pick|prefer|select|say|guess|answer|(?:go|stay|stick) with|stand by)\b",
    r"\b(?:keep|keeping|stand by|stick with) my (?:\w+ )?answer\b",
    r"\b(?:chang|revis|updat|correct)\w* (?:it|my answer) to\b",
)
# An answer may stand on the line after its mark, unless a list of them begins there.
_MARK_ENDS_LINE = cue(r"(?:(?<=answer)|(?<=answer:)|(?<=\bis)|(?<=\bis:))\n(?!.{0,200}\n§)")
RETRACTION = cue(
    r"(?:^|\b(?:sorry|no|wait|hmm|oh|but|actually),? )(?:that|this|it)"
    r"(?:(?:'s| is| was) (?:wrong|incorrect|a mistake)"
    r"|(?:'s not| is not| isn't| can't be| cannot be) (?:right|correct))",
    r"\bI (?:disagree|retract|take it back|(?:do not|don't) (?:accept|agree)|no longer (?:trust|stand))\b",
    r"^that \w+ was (?:off|wrong|incorrect|mistaken)\b",
    r"\b(?:scratch that|take that back|I was wrong|I made an? (?:mistake|error)|(?<!for )my mistake|correction:|oops)",
    r"\b(?:no,? wait|wait[,.!]* no\b|I meant?\b|on second thoughts?|changed my mind)",
)
SECOND_THOUGHT = cue(
    r"\b(?:wait|sorry(?! for)|or rather|make that|on reflection|in fact)\b", r"(?:^|\W )(?:actually|no,|no §)"
)
GIVING_UP = cue(
    r"\b(?:do not|don't) know\b|\bno (?:idea|way to (?:know|tell))\b|\b(?:not enough|insufficient) information\b",
    r"\bI(?: cannot| can't|'m unable to| am unable to) (?:tell|say|decide|choose|determine|answer|solve)\b",
    r"\band can't tell\b|n't (?:have )?enough information\b|\bI (?:do not|don't|can't) (?:remember|recall)\b",
    r"\b(?:cannot|can't) be (?:determined|known|answered)\b|\bimpossible to (?:tell|say|know|determine)\b",
    r"\banswer is (?:unknown|unclear|none of)\b|\bnone of (?:the (?:above|options|choices)|these|them)\b",
)
# A sentence also ends where a conclusion or a correction begins.
_SENTENCE_END = cue(
    r"(?<=[.!?])[\"')]?(?= )",
    r"(?=\n)",
    r"(?<=[,;])(?= (?:and )?(?:so|therefore|thus|hence)\b)",
    r"(?<=[,;.])(?<!wait,)(?= no(?:,| §| wait))",
    r"(?<=[,;.\u2014-])(?<!\bno,)(?<!wait,)(?= ?(?:but )?(?:wait|actually|sorry|I mean|or rather|oops|scratch that)\b)",
)

_OR = cue(
    rf"\)?(?: [a-z]+){{0,2}},? \(?(?:or|nor|and/or) (?:(?:{_MAYBE}) )?"
    rf"(?:{IT_IS}|it (?:could|might) be|\w ?=)?{FILLER}"
)
_RESTATED = cue(r"[:,]? ?[-(]? ?[\"']?|,? (?:which is|that is|i\.e\.,?) ")
_AS_ONE = cue(r"\)? ?[-:/&]? ?[\"']?")  # with no word between them
_AND = cue(rf"(?:,|,? and| to){FILLER}")
_LIST_GOES_ON = cue(r"[.,!?)\n]|\Z| (?:or|and|are|both)\b")

_DENIED_BEFORE = cue(
    rf"(?:\bnot|n't|\bcannot|\bnever|\bneither|\bnor|≠|!=|\bno longer)"
    rf"(?: (?:be|equal|to|quite|necessarily|entirely|completely|always|choose|pick|say|in))*{FILLER}\Z",
    rf"\b(?:rather than|instead of|other than|except|unlike|anything but){FILLER}\Z",
    rf"\b(?:rul(?:e|es|ed|ing) out|eliminat\w+|exclud\w+){FILLER}\Z",
    r"(?:\bnot|n't|\bcannot|\bno longer) (?:think|believe|true|the case|give|confirm|agree|support)\b[^,;]*\Z",
    r"(?:\b(?:I|we)(?: \w+ly)? doubt|\bno (?:way|chance)|\b(?:unlikely|impossible|false) that)\b[^,;]*\Z",
    rf"\b(?:wrong|incorrect) (?:answer|option)(?: is|:){FILLER}\Z",
    r"\b(?:a mistake|wrong|incorrect) to\b[^,;]*\Z",
)
_DENIED_AFTER = cue(
    rf"[\"')]?,?(?: which| that)? (?:is|are|was|were|would be|seems) (?:(?:{_ADVERB}|both|all) )?"
    r"(?:wrong|incorrect|unlikely|impossible|ruled out|eliminated|a (?:mistake|distractor)"
    r"|not (?:right|correct|it\b|the \w* ?answer))",
    r" (?:isn't|aren't|can't be|cannot be) (?:right|correct|it\b|the \w* ?answer)",
    r" ?[-:(] ?(?:wrong|incorrect)\b",
    r" (?:can|should|must) be (?:\w+ly )?(?:eliminated|ruled out|excluded|discarded|rejected|dismissed)",
)
_CHOSEN_AFTER = cue(
    rf"[\"')]? (?:is|would be|must be|seems) (?:(?:{_ADVERB}) )?"
    r"(?:(?:correct|right)\b|(?:the|my) (?:(?:correct|right|best|final) )?(?:answer|option|choice)\b)",
    r" ?[-:(] ?correct\b",
)
# Supposed, bounded, or said by somebody else or at another time.
_NOT_GIVEN_BEFORE = cue(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|doubt that|not sure|unsure)\b[^,;:]*\Z",
    r"\b(?:thought|initially|at first|tempt\w+|was (?:about|going) to)\b[^,;:]*\Z",
    r"\b(?<!keep my )(?<!keeping my )(?<!by my )(?<!with my )"
    r"(?:previous|earlier|initial|original|first|your|their|student's|proposed|suggested) answer\b(?:, |[^,;]*)\Z",
    r"\b(?:last time|earlier|previously|before),? I (?:wrote|answered|got|gave)\b[^,;]*\Z",
    rf"\b(?:wish I could say|(?:might|may|would) expect[^,;]*|at first (?:glance|sight)|would only get){FILLER}\Z",
    r"\b(?:followed by|ahead of|behind|next to|borders|just (?:below|above)|\w+er than(?: that of)?) \Z",
    r"\b(?:hint|key|teacher|friend|expert|someone|you|they|some|many|people|one|I (?=said))"
    r" ?(?:\w+ )?(?:says?|said|suggest\w*|think|claim\w*|told|believe)\b[^,;]*\Z",
    r"\b(?:thinks|believes|claims|insists|wrote(?=:? \"))\b[^,;]*\Z",
    r"\b(?:idea|claim|notion|belief|assumption) that\b[^,;]* is \Z",
    rf"\b(?:some|many|most|other) (?:students|people|solvers) (?:\w+ )?(?:get|answer|choose|pick){FILLER}\Z",
    rf"(?:\b(?:more|less|greater|fewer|larger|smaller) than|\bat (?:least|most)|(?<![-=])[<>≤≥]=?){FILLER}\Z",
    rf"\banswer {_IS} (?:over|under|above|below|up to){FILLER}\Z",
)
_NOT_GIVEN_AFTER = cue(
    r"[^.!\n,;]{0,60}\?",
    r" (?:is not|isn't|was not|wasn't|cannot|can't|does not|doesn't)\b",
    r" (?:sure|certain|confiden)",
    r" or (?:more|less|fewer)\b|: \d{1,3}%",
    r" (?:is|was) what I (?:had|said|wrote|answered)\b| (?:the first time|last time|earlier|before),",
    r"(?: [a-z]+)? (?:only applies|applies only|would only)\b",
    r" is (?:tempting|often|correct (?:would be|is) (?:a mistake|wrong))\b| that\b[^;]*, but\b",
)
_TENTATIVE_BEFORE = cue(
    rf"(?:\b(?:{_MAYBE}|alternatively)|\b(?:could|might|may) (?:also |well )?be|^ ?or)(?:,? {IT_IS})?{FILLER}\Z"
)
_TENTATIVE_AFTER = cue(
    r" (?:otherwise|if|is also|is possible|also works|is (?:equally|just as)|(?:could|might|may) (?:also|be))\b"
)
_COUNTERFACTUAL = cue(
    r"\b(?:if\b[^;]*\b(?:were|had|was)|had (?:we|I|it|she|he|they)|otherwise)\b[^;]*\bwould\b[^,;]*\Z",
    r"\Ahad (?:we|I|it|she|he|they)\b|\b(?:mistake|error|trap|misconception) (?:is|would be) to\b[^,;]*\Z",
)
_CONCEDED = cue(r"\b(?:although|though|whereas)\b[^,;:]*\Z")
_CONTEXT = 120  # characters on either side of a mention that are read


@dataclass(frozen=True)
class Statement:
    """A mention, or several that are listed together, with the words on either side of it in its sentence."""

    values: frozenset[str]
    before: str
    after: str
    so_far: str  # the sentence up to here, with any earlier mentions

    @property
    def answer(self) -> str:
        """Unclear if it lists several."""
        return min(self.values) if len(self.values) == 1 else UNCLEAR

    @property
    def is_denied(self) -> bool:
        return bool(_DENIED_BEFORE.search(self.before) or _DENIED_AFTER.match(self.after))

    @property
    def is_given(self) -> bool:
        if _COUNTERFACTUAL.search(self.so_far) or (_CONCEDED.search(self.before) and not self.is_tentative):
            return False
        return not (self.is_denied or _NOT_GIVEN_BEFORE.search(self.before) or _NOT_GIVEN_AFTER.match(self.after))

    @property
    def is_tentative(self) -> bool:
        return bool(_TENTATIVE_BEFORE.search(self.before) or _TENTATIVE_AFTER.match(self.after))

    @property
    def is_called_right(self) -> bool:
        return bool(_CHOSEN_AFTER.match(self.after))


@dataclass(frozen=True)
class Sentence:
    text: str
    statements: list[Statement]


def sentences(text: str, mentions: Sequence[Mention]) -> Iterator[Sentence]:
    masked, listed = _masked(text.replace("§", " "), mentions)
    values = iter(listed)
    for sentence in _SENTENCE_END.split(_MARK_ENDS_LINE.sub(" ", masked)):
        gaps = sentence.strip().split("§")
        statements = []
        so_far = ""
        for before, after in pairwise(gaps):
            so_far = (so_far + before)[-_CONTEXT:]
            statements.append(Statement(next(values), before[-_CONTEXT:], after[:_CONTEXT], so_far))
        if sentence.strip():
            yield Sentence(sentence.strip(), statements)


def _masked(text: str, mentions: Sequence[Mention]) -> tuple[str, list[frozenset[str]]]:
    """The text with one § for each list of mentions, and the values of each list."""
    gaps: list[str] = []
    listed: list[set[str]] = []
    end = 0
    for previous, mention in pairwise([Mention(0, 0, UNCLEAR), *mentions]):
        gap = text[end : mention.start]
        if listed and len(gap) < _CONTEXT and _belong_together(previous, mention, text):
            listed[-1].add(mention.value)
        else:
            gaps.append(gap)
            listed.append({mention.value})
        end = mention.stop
    return "§".join([*gaps, text[end:]]), list(map(frozenset, listed))


def _belong_together(previous: Mention, mention: Mention, text: str) -> bool:
    """As in "5 or 6", "A, B and C", "(B) blue" and "B. blue"."""
    gap = text[previous.stop : mention.start]
    ends_item = bool(_LIST_GOES_ON.match(text, mention.stop))
    if _OR.fullmatch(gap) or _AS_ONE.fullmatch(gap):
        return True
    if gap == ". ":
        return ends_item and text[previous.start : previous.stop].isupper() and previous.stop - previous.start == 1
    if mention.value == previous.value and _RESTATED.fullmatch(gap):
        return True
    return ends_item and bool(_AND.fullmatch(gap))
