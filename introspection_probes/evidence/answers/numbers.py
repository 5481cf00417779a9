"""Numbers in digits and in words, each written so that equal values are equal texts."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from .statements import UNCLEAR, Mention

_NUMBER = re.compile(
    r"""
    (?:[$€£¥](?=-))?
    (?P<minus>(?<![\w)%])[-\u2212])?
    [$€£¥]?
    (?<![0-9])
    (?:(?P<whole>[0-9]{1,3})(?:\ |\ and\ )(?=[0-9]{1,2}/[1-9]))?
    (?P<digits>
        (?:[0-9]{1,3}(?:,[0-9]{3}){1,30}|[1-9][0-9]{0,2}(?:[ '][0-9]{3}){1,30}|[0-9]{1,100})(?:\.[0-9]{1,100})?
        |(?<![\w.])\.[0-9]{1,100}
    )
    (?![0-9])
    (?:/(?P<below>[1-9][0-9]{0,2}(?:,[0-9]{3}){1,30}|[1-9][0-9]{0,99})(?![0-9]))?
    (?P<half>\ and\ a\ half\b)?
    (?:(?:[eE]|\ ?[*x]\ ?10\^)(?P<exponent>[-+]?[0-9]{1,2})(?![0-9]))?
    """,
    re.VERBOSE,
)
_ANY_NOTATION = re.compile(r"[-+]?\d+(?:[.,\xa0\u202f'\uff0e]\d+)*(?:[eE][-+]?\d+)?")

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_BELOW_TWENTY.split())}
_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_WORD, _SCALE, _PART = ("|".join(names) for names in (_WORDS, _SCALES, _PARTS))
_SPELT = re.compile(
    rf"\b(?:{_WORD}|a(?= (?:{_SCALE}|half)\b))\b"
    rf"(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_WORD}|{_SCALE})\b){{0,12}}"
    rf"(?:[ -](?P<part>{_PART})s?\b| and a (?P<half>half)\b)?",
    re.IGNORECASE,
)
_SCALED = re.compile(rf" ({_SCALE})\b|k\b")
_PERCENT = re.compile(r" ?%| per ?cent\b")

# What stands before or after a number, and changes how it is read.
_NEGATIVE = re.compile(r"(?:^|[:=☐\n] ?|\b(?:is|be|get|equals|to|it's) )minus \Z|\bnegative \Z", re.IGNORECASE)
_IN_A_NAME = re.compile(r"(?:[^\W\dx][_^]?|\b(?:step|round|attempt|#) ?)\Z", re.IGNORECASE)
_OPERATOR = r"(?:[-+*/÷^]|\b(?:x|plus|minus|times|(?:multiplied|divided) by)\b)"
_OPERAND_BEFORE = re.compile(
    rf"(?:[\d)%] ?(?:{_OPERATOR}|x)|\w (?:[+*/÷^]|plus|minus|times|(?:multiplied|divided) by)|[√±^/]|\\sqrt\S*) ?\(?\Z"
    r"|\d[,.:]\Z|\b(?:(?:half|third|quarter|root|square|multiple|factor) of|twice|double) \Z"
)
_OPERAND_AFTER = re.compile(
    r"%?\)?(?: ?[a-z/]{1,20}){0,2}? ?(?:[+*÷]|\bx\b|plus|minus|times|(?:multiplied|divided) by) ?[($]{0,2}\.?\d"
    r"|%?\)? ?[-/x] ?[($]{0,2}\d+\b(?! is\b)| ?[π√^]|[,.:]\d|/[1-9π√(]| squared| cubed|[abinxyz]\b"
)
_PRONOUN = re.compile(
    r"\b(?:(?:the|this|that|an?) (?:(?!is |be |equals )\w+ )?|(?:which|no|any|each|every|right|correct|wrong|good) )\Z",
    re.IGNORECASE,
)
_OUT_OF = re.compile(r" out of (?:every )?([1-9]\d{0,8})\b")
_NUMERAL = re.compile(r"(?:\b(?:is|be|only|just|exactly|has|have|or|so)|:) \Z", re.IGNORECASE)
_RESULT = re.compile(r"\b(?:answer(?: is|:)|(?:that|which) (?:gives|makes|leaves)) \Z", re.IGNORECASE)
_OF_THE_REPLY = re.compile(r" (time|way|step|method|approach)(?:s|es)\b")  # "I checked it 3 times"
_STEP = re.compile(r"^(?:#+ )?(\d{1,2})[.)] (?=\S)", re.MULTILINE)
_CONTEXT = 24  # characters before a number that the patterns above can need


def numbers_in(text: str) -> list[tuple[re.Match[str], str]]:
    """Each number in digits, with its value."""
    return [(found, _written(_value(found))) for found in _NUMBER.finditer(text)]


def leading_number(text: str) -> tuple[str, str] | None:
    """The value of the number with which the text begins, and the rest of the text."""
    found = _NUMBER.match(text)
    if not found:
        return None
    scale, end = _scale(text, found.end())
    return _written(_value(found) * scale), text[end:]


def is_number(answer: str) -> bool:
    return bool(_NUMBER.fullmatch(answer))


def is_unclear(answer: str) -> bool:
    """Whether it is a number in a notation that could be read in two ways, such as 12,5."""
    return bool(_ANY_NOTATION.fullmatch(answer)) and not is_number(answer)


def number_mentions(text: str, expected: str, question: str = "") -> list[Mention]:
    """A term of a sum is unclear, since nothing is evaluated. "50%" is 50 or 0.5, whichever is `expected`."""
    mentions: list[Mention] = []
    for start, stop, value in sorted([*_in_digits(text, question), *_in_words(text)]):
        if mentions and start < mentions[-1].stop:
            continue
        counted = _OF_THE_REPLY.match(text, stop)
        if (
            counted
            and question
            and not re.search(rf"{counted[1]}|often", question)
            and not _OPERAND_AFTER.match(text, stop)
        ):
            continue
        before = text[max(start - _CONTEXT, 0) : start]
        if negative := _NEGATIVE.search(before):
            value = -value
            start -= len(negative[0].split()[-1]) + 1
        is_operand = (not negative and _OPERAND_BEFORE.search(before)) or _OPERAND_AFTER.match(text, stop)
        if percent := _PERCENT.match(text, stop):
            stop = percent.end()
            # "0.75%" is not three quarters, unless a percentage was asked for.
            is_share = 0 < value < 1 and not _PERCENT.search(question) and "percentage" not in question
            value = value / 100 if is_share or _written(value / 100) == expected else value
        elif (whole := _OUT_OF.match(text, stop)) and _written(value / int(whole[1])) == expected:
            stop = whole.end()
            value = value / int(whole[1])
        mentions.append(Mention(start, stop, UNCLEAR if is_operand else _written(value)))
    return _with_restatements(text, mentions, expected)


def _with_restatements(text: str, mentions: list[Mention], expected: str) -> list[Mention]:
    """Beside the expected number itself, its rounding or its percentage as a share is no other answer."""
    exact = [each for each in mentions if each.value == expected]
    if not exact:
        return mentions
    value = Fraction(expected)
    forms = {_written(round(value, places)) for places in range(2, 7)}
    if any(text[each.stop - 1] == "%" for each in exact):
        forms.add(_written(value / 100))
    beside = {one for pair in pairwise(mentions) if expected in (pair[0].value, pair[1].value) for one in pair}
    return [each._replace(value=expected) if each.value in forms and each in beside else each for each in mentions]


def _in_digits(text: str, question: str) -> Iterator[tuple[int, int, Fraction]]:
    steps = {step.start(1) for step in _STEP.finditer(text)}
    for found in _NUMBER.finditer(text):
        start = found.start()
        is_named = found[0][0].isdigit() and _IN_A_NAME.search(text[max(start - _CONTEXT, 0) : start])
        if is_named or (len(steps) > 1 and start in steps):
            continue
        scale, stop = _scale(text, found.end())
        unit = text[found.end() : stop].strip()
        is_asked_in_it = unit and re.search(rf"\b(?:in|many) {unit}", question)
        yield start, stop, _value(found) * (1 if is_asked_in_it else scale)


def _scale(text: str, end: int) -> tuple[int, int]:
    """What a following word such as "million" multiplies by, and where it ends."""
    scaled = _SCALED.match(text, end)
    return (_SCALES[scaled[1] or "thousand"], scaled.end()) if scaled else (1, end)


def _in_words(text: str) -> Iterator[tuple[int, int, Fraction]]:
    """Beside digits, a number in words is mostly incidental. It then counts only where an answer would stand."""
    has_digits = bool(re.search(r"\d", text))
    for found in _SPELT.finditer(text):
        before = text[max(found.start() - _CONTEXT, 0) : found.start()]
        ends_clause = not re.match(r" \w|-", text[found.end() : found.end() + 2])
        is_numeral = bool(_NUMERAL.search(before))
        if has_digits and not (is_numeral and ends_clause) and not _RESULT.search(before):
            continue
        if found[0].lower() == "one" and (_PRONOUN.search(before) or not (ends_clause or is_numeral)):
            continue
        if not text.startswith(" of the", found.end()) or found["part"]:
            yield *found.span(), _spelt_value(found)


def _spelt_value(found: re.Match[str]) -> Fraction:
    total = group = 0
    for word in re.findall(r"\w+", found[0].lower()):
        scale = _SCALES.get(word, 1)
        group = (group + _WORDS.get(word, 0) or int(scale > 1)) * scale
        if scale >= 1000:
            total = total + group
            group = 0
    if found["part"]:
        return Fraction(total + group or 1, _PARTS[found["part"].lower()])
    return total + group + Fraction(1 if found["half"] else 0, 2)


def _value(found: re.Match[str]) -> Fraction:
    value = Fraction(re.sub("[, ']", "", found["digits"])) / int((found["below"] or "1").replace(",", ""))
    value += int(found["whole"] or 0) + Fraction(1 if found["half"] else 0, 2)
    value *= Fraction(10) ** int(found["exponent"] or 0)
    return -value if found["minus"] else value


def _written(value: Fraction) -> str:
    """As a decimal where that is short and exact, and else as a fraction."""
    decimal = repr(float(value))
    is_exact = "e" not in decimal and Fraction(decimal) == value
    return decimal if is_exact and value.denominator > 1 else str(value)
