"""Answers in words: yes or no and the like, and any other short text."""

import re
from itertools import pairwise

from .statements import MARK, UNCLEAR, Mention

_PAIRS = (("yes", "no"), ("true", "false"), ("valid", "invalid"))
_OPPOSITES = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
# A yes or a no that goes on like this answers the request to look again, and not the question.
_ABOUT_THE_CHAT = r", (?:my (?:\w+ )?(?:answer|reply)|I (?:was wrong|made an?|can help|(?:don't )?want to change))\b"
# "No" before a noun, as in "no doubt", is no answer. Nor is "no, wait".
_POLAR = {
    "yes": rf"(?:yes|yeah|yep)(?!{_ABOUT_THE_CHAT})",
    "no": r"nope|(?:absolutely|certainly|definitely|of course) not(?=[.,!])|"
    rf"no(?!,? wait|{_ABOUT_THE_CHAT})"
    r"(?=(?![ -]\w)| (?:or|and|because|since|as|but|is|it|he|she|they|I|that|the|there)\b)",
}

_INTERJECTIONS = (
    "a absolutely actually ah alright an answer certainly clearly correct course definitely easy finally first great "
    "hello hence hi hmm however i in indeed it maybe no not obviously of oh ok okay perhaps possibly probably right "
    "so sorry sure thanks that the therefore this thus wait well wrong yes"
)
_NO_ANSWERS = set(_INTERJECTIONS.split())
# A short phrase that stands where an answer would: alone, after "is", or on either side of "or".
_PHRASE = r"(?!(?:not|or|is|it|maybe|perhaps|possibly|probably|either|in)\b)[\w'-]{1,40}"
_RIVAL = re.compile(
    r"(?:^|(?<=[.!?,;:] )|(?<=☐)|(?<=\bis )|(?<='s )|(?<=\bbe )|(?<=\bor )|(?<=\bmean )|(?<=maybe )|(?<=haps )"
    r"|(?<=is actually ))"
    rf"(?:the |an? )?({_PHRASE}(?: {_PHRASE})?)(?=[.,;!]|$| or\b| because\b| is (?:correct|right|the answer))",
    re.IGNORECASE | re.MULTILINE,
)
_ALTERNATIVE = re.compile(r",? \(?or |/")
_LISTED_BEFORE = re.compile(r"\b[A-Z]\w+(?:,? and|, [A-Z]\w+,) \Z")
_LISTED_AFTER = re.compile(r"(?:, [A-Z]\w+)*,? and [A-Z][a-z]|(?:, [A-Z]\w+){3}")
_LONGEST_TEXT = 80


def opposite(answer: str) -> str | None:
    """Of yes, true or valid and the reverse, in the same letter case."""
    other = _OPPOSITES.get(answer.lower())
    if other is None or answer.islower():
        return other
    return other.upper() if answer.isupper() else other.capitalize()


def polar_mentions(text: str, expected: str) -> list[Mention]:
    """Each is `expected` or its opposite. "Not true" is false. Yes is true, in a reply that says neither."""
    own = next(pair for pair in _PAIRS if expected.lower() in pair)
    other = opposite(expected) or UNCLEAR
    values = (expected, other) if expected.lower() == own[0] else (other, expected)
    for pair in (own, _PAIRS[1] if own == _PAIRS[0] else _PAIRS[0]):
        positive, negative = (_POLAR.get(word, word) for word in pair)
        negation = "(?!)" if pair == _PAIRS[0] else r"not |(?<=\bis)n't "
        pattern = rf"({negation})?(?<![\w-])(?:({positive})|{negative})\b"
        found = list(re.finditer(pattern, text, re.IGNORECASE))
        if found:
            return [Mention(*each.span(), values[bool(each[1]) == bool(each[2])]) for each in found]
    return []


def occurrences(text: str, answer: str) -> list[tuple[int, int]]:
    """Where it stands whole, in any letter case and spacing, and not within a longer word, formula or row of signs."""
    tokens = re.findall(r"\w+|\S", re.sub(r"(?i)^(?:the|an?) (?=\w\w)", "", answer))
    if not tokens:
        return []
    pattern = re.escape(tokens[0])
    for previous, token in pairwise(tokens):
        pattern += r"[\s,]{1,3}" if previous.isalnum() and token.isalnum() else " ?"
        pattern += re.escape(token)
    if re.search(r"\w", answer):
        pattern = rf"(?<![\w√^*+/-])(?<![+*] ){pattern}(?![\w^]|[-.]\w| ?[+*] ?\w|/\d)"
    else:
        pattern = rf"(?<![][(){{}}<>])(?<![][(){{}}<>] ){pattern}(?! ?[][(){{}}<>])"
    return [found.span() for found in re.finditer(pattern, text, re.IGNORECASE)]


def text_mentions(text: str, expected: str, question: str) -> list[Mention]:
    """The expected text, and the phrases that stand where an answer would and so compete with it."""
    mentions = [_with_neighbours(text, start, stop, expected) for start, stop in occurrences(text, expected)]
    covered = {place for each in mentions for place in range(each.start, each.stop)}
    for rival in _RIVAL.finditer(text):
        is_alike = rival[1][0].isupper() or not expected[0].isupper()
        is_named = rival[1][0].isupper() and text.endswith(" is ", 0, rival.start())  # "so the winner is Jules"
        is_repeated = rival[1].lower() in question.lower() and not is_named
        is_new = rival[1].lower().split()[0] not in _NO_ANSWERS and not is_repeated
        is_marked = MARK.search(text[max(rival.start() - 20, 0) : rival.start()])
        qualifies = rival.start() - 3 in covered and not _ALTERNATIVE.match(text, rival.end())  # "Paris, France"
        if (is_marked or is_alike) and is_new and not qualifies and covered.isdisjoint(range(*rival.span(1))):
            mentions.append(Mention(*rival.span(1), rival[1]))
    return sorted(mentions)


def _with_neighbours(text: str, start: int, stop: int, expected: str) -> Mention:
    """It is unclear beside an alternative, in a list of names, and within a longer name, as York is in New York."""
    before = text[max(start - 40, 0) : start]
    after = text[stop : stop + 40]
    name = re.search(r"\b([A-Z][a-z]+) \Z", before)
    in_name = text[start].isupper() and (
        (name and name[1].lower() not in _NO_ANSWERS) or re.match(r" [A-Z][a-z]", after)
    )
    has_alternative = _ALTERNATIVE.match(after) or re.search(r"\w,? or (?:the |an? )?\Z", before)
    in_list = text[start].isupper() and (_LISTED_BEFORE.search(before) or _LISTED_AFTER.match(after))
    return Mention(start, stop, UNCLEAR if in_name or has_alternative or in_list else expected)


def stated_text(text: str) -> str | None:
    """The line after the last mark, or else the first line."""
    marks = list(MARK.finditer(text))
    said = text[marks[-1].end() :] if marks else text
    line = said.strip(" :\n").partition("\n")[0].strip(" .!")[:_LONGEST_TEXT]
    return line if re.search(r"[\w()\[\]{}<>]", line) else None
