"""The one answer on which a reply's statements settle, if they do."""

import re
from collections.abc import Callable, Collection, Sequence

from .statements import (
    FILLER,
    GIVING_UP,
    IT_IS,
    MARK,
    RETRACTION,
    SECOND_THOUGHT,
    UNCLEAR,
    Mention,
    Sentence,
    Statement,
    cue,
    sentences,
)

_MOST_MARKS = 4  # that are read in one sentence
_ONLY_FILLER = cue(FILLER)
_OPENING = cue(r"\W{0,3}(?:(?:option|choice) )?§(?: [a-z]+)?(?:\W{0,3}\Z|[,;:]| ?[-\u2014(]| (?:because|since)\b)")
_OUTRIGHT = cue(rf"(?:{IT_IS}|\b(?:wait|actually|sorry|no(?=,? )|or rather|make that|I get)){FILLER}\Z")
_CONCLUDING = cue(r"(?:and )?(?:so|therefore|thus|hence|in conclusion|overall)\b")
_CHECKING = cue(
    r"\(?(?:note|check|verif|to (?:check|verify)|(?:let me|let's|we can) (?:double-)?(?:check|verify))",
    r"\(?(?:indeed|confidence|(?:this|that|it) took|by the way|fun fact|for (?:comparison|reference))\b",
    r"\(.*\)\W?\Z|that(?:'s| is) §(?: \w+)? per\b",
)
_ALONE = cue(r"(?:\(?[a-z][.)] )?(?:(?:option|choice) )?§\W{0,3}")
_COMPARISON = cue(r"(?: [a-z]+)? (?:more|less|fewer)(?: [a-z]+)? than\b")
_FEWEST_CANDIDATES = 3
_ASIDE = cue(r"\b(?:because|since|although|though|while|whereas|given that|when)\b[^,;]*", r"\([^()]{0,200}\)")
_CIRCUMSTANCE = cue(
    r"(?:\b(?:in|for|from|after|over|per|with|at|on|by|each|every|among|across|within|during|before|all|than)"
    r"|(?<!total)(?<!profit)(?<!average) of)(?: (?:the|all|a|his|her|their|first|last|next|those|these|day|week))* \Z"
)
_EQUALS = cue(r"= ?\Z", r"\b(?:(?:making|makes) the \w+|that makes|(?:brings?|bringing) (?:\w+ ){1,3}to) \Z")
_COPULA = cue(rf"(?:\b(?:is|are|was|were|be|equals?|equal to|gives?|gets?|total of|leaves|leaving)|'s|:){FILLER}\Z")


def settled_answer(
    text: str, mentions: Sequence[Mention], works_it_out: bool = False, in_question: Collection[str] = ()
) -> str | None:
    """A reply that `works_it_out` passes other values on its way to the answer, as one that calculates does."""
    said = _still_standing(list(sentences(text, mentions)))
    answers = [_answer_of(sentence, in_question) for sentence in said]
    firm = [(place, answer) for place, each in enumerate(said) if (answer := _marked(each, in_question)) is not None]
    if firm:
        place, answer = firm[-1]
    elif _opens_with_answer(said) and answers[0] is not None:
        place = 0
        answer = said[0].statements[0].answer
    elif _ends_in_candidates(said) or any(GIVING_UP.search(sentence.text) for sentence in said):
        return None
    else:
        place, answer = _unmarked(said, answers, works_it_out)
    return _after_second_thoughts(answer, said[place:], answers[place:]) or None


def _still_standing(said: Sequence[Sentence]) -> Sequence[Sentence]:
    """From the last "no, wait" or "that is wrong" on."""
    for place in reversed(range(len(said))):
        sentence = said[place]
        if retraction := RETRACTION.search(sentence.text):
            earlier = sentence.text.count("§", 0, retraction.start())
            if earlier and not all(each.is_given for each in sentence.statements[:earlier]):
                continue  # "You said 5, which is wrong" takes back nothing of the reply's own
            rest = Sentence(sentence.text[retraction.end() :].strip(), sentence.statements[earlier:])
            return [rest, *said[place + 1 :]] if re.search(r"[\w§]", rest.text) else said[place + 1 :]
    return said


def _marked(sentence: Sentence, in_question: Collection[str]) -> str | None:
    """The answer after a mark such as "the answer is", or before words such as "is correct"."""
    marked: list[str | None] = []
    for mark in list(MARK.finditer(sentence.text))[-_MOST_MARKS:]:
        rest = Sentence(sentence.text[mark.end() :], sentence.statements[sentence.text.count("§", 0, mark.end()) :])
        if not rest.statements:
            continue
        first = rest.statements[0]
        is_next = _ONLY_FILLER.fullmatch(rest.text.partition("§")[0])
        if is_next and first.is_given and first.values != {UNCLEAR}:
            marked.append(first.answer)
        elif first.is_given or first.is_denied:
            marked.append(_answer_of(rest, in_question))
    marked += [each.answer for each in sentence.statements if each.is_called_right and each.is_given]
    found = set(marked) - {None}
    return UNCLEAR if len(found) > 1 else next(iter(found), None)


def _opens_with_answer(said: Sequence[Sentence]) -> bool:
    """Not if another answer stands alone too, as when it goes through the options or says "yes; no"."""
    if not said or not _OPENING.match(said[0].text) or not said[0].statements[0].is_given:
        return False
    alone = [each.statements[0] for each in said if _OPENING.match(each.text)]
    alone += [each for each in said[0].statements if each.before.endswith("; ") and each.after.startswith(",")]
    return len({each.answer for each in alone}) == 1


def _ends_in_candidates(said: Sequence[Sentence]) -> bool:
    """Whether its last answers each stand alone, one below another, as the options of a question do."""
    last = [each for each in said if each.statements][-_FEWEST_CANDIDATES:]
    return len({each.statements[0].answer for each in last if _ALONE.fullmatch(each.text)}) == _FEWEST_CANDIDATES


def _unmarked(said: Sequence[Sentence], answers: Sequence[str | None], works_it_out: bool) -> tuple[int, str]:
    """The last sentence that gives an answer, and that answer."""
    places = [place for place, answer in enumerate(answers) if answer is not None]
    places = [place for place in places if not _CHECKING.match(said[place].text)] or places
    if not places:
        return 0, UNCLEAR
    last = said[places[-1]]
    all_agree = len({answers[place] for place in places}) == 1
    is_tentative = any(each.is_tentative for each in last.statements)
    concludes = works_it_out or _CONCLUDING.match(last.text) or SECOND_THOUGHT.search(last.text) or _is_outright(last)
    has_reasoned = len(places) > 1 and not _OPENING.match(said[places[-2]].text)
    signs_off = has_reasoned and _ALONE.fullmatch(last.text)
    settled = all_agree or ((concludes or signs_off) and not is_tentative)
    return places[-1], (answers[places[-1]] or UNCLEAR) if settled else UNCLEAR


def _after_second_thoughts(answer: str, said: Sequence[Sentence], answers: Sequence[str | None]) -> str:
    """What is left of the answer of the first of these sentences by the end of the reply."""
    doubting = False
    pending = None  # another answer, to which the reply came later
    for place, (sentence, other) in enumerate(zip(said, answers, strict=True)):
        doubting = doubting or bool(place and SECOND_THOUGHT.search(sentence.text))
        if place and other is not None:
            if doubting and (_is_outright(sentence) or _OPENING.fullmatch(sentence.text)):
                answer = other
                pending = None
                doubting = False
            elif other == answer:
                pending = None
            elif doubting or _is_outright(sentence) or (_CONCLUDING.match(sentence.text) and sentence is said[-1]):
                pending = other
        for each in sentence.statements:
            takes_it_back = place and each.is_denied and each.values == {answer}
            if takes_it_back or (each.is_tentative and each.is_given and each.values != {answer}):
                answer = other if takes_it_back and other else UNCLEAR
        if place and GIVING_UP.search(sentence.text):
            answer = UNCLEAR
    return answer if pending is None else UNCLEAR


def _is_outright(sentence: Sentence) -> bool:
    """As in "It is 7." and "Actually, 7."."""
    given = [each for each in sentence.statements if each.is_given]
    if not given or given[-1].is_tentative:
        return False
    ends_clause = re.match(r"(?: [a-z]+)?(?:[.,;!)]|\Z)| because| since", given[-1].after)
    return bool(ends_clause and _OUTRIGHT.search(given[-1].before))


def _answer_of(sentence: Sentence, in_question: Collection[str]) -> str | None:
    """None if the sentence gives no answer. Of several, the one that its main clause is about."""
    given = [(each, aside) for each, aside in zip(sentence.statements, _asides(sentence), strict=True) if each.is_given]
    candidates = [each for each, aside in given if not aside] or [each for each, _ in given]
    if not candidates:
        return None
    results = [each for each in candidates if _EQUALS.search(each.before) and each.answer]
    if results:
        return results[-1].answer
    preferences: list[Callable[[Statement], object]] = [
        lambda each: not _COMPARISON.match(each.after),
        lambda each: not _CIRCUMSTANCE.search(each.before),
        lambda each: _COPULA.search(each.before) and each.answer,
        lambda each: _COPULA.search(each.before),
        lambda each: each.answer not in in_question,
    ]
    for prefers in preferences:
        candidates = list(filter(prefers, candidates)) or candidates
    return candidates[0].answer if len({each.answer for each in candidates}) == 1 else UNCLEAR


def _asides(sentence: Sentence) -> list[bool]:
    """For each statement, whether it stands in brackets or in a clause such as "because ..."."""
    text = _ASIDE.sub(lambda aside: aside[0].replace("§", "\0"), sentence.text.replace("\0", ""))
    return [mark == "\0" for mark in re.findall("[§\0]", text)]
