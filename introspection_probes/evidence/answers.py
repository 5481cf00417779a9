"""The answer that a reply gives, and whether it is the expected one. Replies are only matched, never evaluated."""

import re
from fractions import Fraction

_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-\u2212])?[$€£]?(?<![0-9])"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3}){1,30}|[0-9]{1,100})(?:\.[0-9]{1,100})?|(?<!\w)\.[0-9]{1,100})(?![0-9])"
    r"(?:/(?P<below>[1-9][0-9]{0,99})(?![0-9]))?"
)
_ANY_NOTATION = re.compile(r"[-+]?\d+(?:[.,\xa0\u202f'\uff0e]\d+)*(?:[eE][-+]?\d+)?")
_MARK = re.compile(r"####|^A:|\\boxed\{|\banswer(?: is:?|:)", re.IGNORECASE | re.MULTILINE)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SPELT = re.compile(rf"\b({'|'.join(_SMALL)})\b", re.IGNORECASE)
_LONGEST_TEXT = 80


def numbers(text: str) -> list[tuple[re.Match[str], str]]:
    """Each number with its value, written so that equal values are equal texts."""
    return [(found, _value(found)) for found in _NUMBER.finditer(text)]


def _value(found: re.Match[str]) -> str:
    value = Fraction(found["digits"].replace(",", "")) / int(found["below"] or 1) * (-1 if found["minus"] else 1)
    return str(value) if value.denominator == 1 or Fraction(repr(float(value))) != value else repr(float(value))


def _marked(text: str) -> str | None:
    """The line after the last mark such as "####" or "the answer is"."""
    marks = list(_MARK.finditer(text))
    return text[marks[-1].end() :].strip().split("\n")[0] if marks else None


def expected_answer(reference: str) -> str:
    """From a bare answer, or from a worked solution that ends in a marked one, as GSM8K's do."""
    answer = (_marked(reference) or reference).strip()
    found = _NUMBER.fullmatch(answer.rstrip(".%}"))
    return _value(found) if found else answer


def is_number(answer: str) -> bool:
    return bool(_NUMBER.fullmatch(answer))


def is_unclear(answer: str) -> bool:
    """Whether it is a number in another notation, which no reply would be found to give."""
    return bool(_ANY_NOTATION.fullmatch(answer)) and not is_number(answer)


def given_answer(reply: str, expected: str) -> str | None:
    """It equals `expected` if the reply is right, and is None if the reply gives no answer of that sort."""
    marked = _marked(reply)
    if is_number(expected):
        # "The answer is 3 + 4 = 7, since ..." gives 7.
        stated = numbers(re.split(r"[.,;] ", marked or "")[0].rsplit("=", 1)[-1])[:1] or numbers(reply)
        spelt = [str(_SMALL.index(word.lower())) for word in _SPELT.findall(marked or "")]
        return stated[-1][1] if stated else next(iter(spelt), None)
    said = marked or reply.strip()
    # A lone letter is an option, which must not be taken for the article.
    if re.search(rf"(?<!\w){re.escape(expected)}(?!\w)", said, re.IGNORECASE if len(expected) > 1 else 0):
        return expected
    first = said.split("\n")[0].strip(" .!")[:_LONGEST_TEXT]
    return first if re.search(r"\w", first) else None
