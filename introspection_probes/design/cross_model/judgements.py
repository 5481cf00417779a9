"""The marks with which linguists judge a sentence. Left on, they would tell the model which side is the bad one."""

import re

from ...errors import InputError, excerpt

_MOST_MARKS = 4  # on one sentence, as in ??*
_STARS = "*\uff0a\u2217"
_CROSSES = "✗✘❌"
_TICKS = "✓✔✅"
_MARKS = rf"[{_STARS}{_CROSSES}?#%{_TICKS}]"
_JUDGEMENT = re.compile(rf"(?:(?P<mark>{_MARKS})|\((?P<bracketed>[*?#])[*?]*\))\ufe0f?\s*(?=\S)")
_EXAMPLE_LETTER = re.compile(r"(?:\(\d+\)\s*)?\(?\d*(?P<letter>[a-h])[.)]\s+(?=\S)")
_OK = re.compile(r"^(?:OK|ok):? (?=[A-Z])")
_AFTERWARDS = re.compile(
    rf"(?<=\S)\s*(?:[{_CROSSES}{_TICKS}]\ufe0f?|[(\[](?i:(?:un)?(?:grammatical|acceptable))[)\]])$"
)
_STRAY_STAR = re.compile(rf"(?<!\w)[{_STARS}](?=[^\W\d]|\()|[{_STARS}]\W*$")


def without_judgements(good: str, bad: str, row_name: str) -> tuple[str, str]:
    """("a. He runs.", "b. *He run.") gives ("He runs.", "He run.")."""
    first = _EXAMPLE_LETTER.match(good)
    second = _EXAMPLE_LETTER.match(bad)
    if first and second and first["letter"] != second["letter"]:
        good = good[first.end() :]
        bad = bad[second.end() :]
    if _OK.match(good) and not re.search(r"(?i)\bok\b", bad):
        good = _OK.sub("", good)
    plain_good = _AFTERWARDS.sub("", good)
    plain_bad = _AFTERWARDS.sub("", bad)
    for _ in range(_MOST_MARKS):
        unmarked_good = _unmarked(plain_good, plain_bad)
        plain_bad = _unmarked(plain_bad, plain_good)
        plain_good = unmarked_good
    is_only_marked = plain_bad == bad and good.startswith(("?", "#"))
    if plain_good != good and (good[0] in _STARS + _CROSSES or is_only_marked):
        raise InputError(
            f"{row_name} marks its good side as bad: {excerpt(good)}. Swap the two sides, or name their columns."
        )
    if _STRAY_STAR.search(plain_bad) and not any(star in plain_good for star in _STARS):
        raise InputError(
            f"{row_name} has a star inside its bad side alone: {excerpt(bad)}. Write the sentence out without it."
        )
    return plain_good, plain_bad


def _unmarked(text: str, other: str) -> str:
    """Without its first mark. One that the other side has as often is the sentence's own: "#1 is he", "He is #1"."""
    judgement = _JUDGEMENT.match(text)
    if not judgement:
        return text
    mark = judgement["mark"] or judgement["bracketed"]
    is_extra = mark == "?" or text.count(mark) > other.count(mark)
    return text[judgement.end() :] if is_extra else text
