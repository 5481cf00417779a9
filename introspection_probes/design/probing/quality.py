"""How a table's labels become a quality to ask a model about."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...instruments.probes.labels import Class, Target, class_number, shown
from .labelled import USUAL_NAMES, Texts

Classes = tuple[Class, ...]  # none, where the labels are numbers


@dataclass(frozen=True)
class Quality:
    """Such as "toxic" and "not toxic". The `target` is numbers, or two classes of which the second has the quality."""

    name: str
    opposite: str
    target: Target


def quality_of(texts: Texts, kind: str | None, name: str | None, opposite: str | None, positive: str | None) -> Quality:
    """What is not given is worked out from the labels and the headers. `positive` is the class that has the quality."""
    target = texts.target(kind)
    classes = target.classes or ()
    number = _positive_class(classes, name, positive)
    name = name or _class_as_word(classes, number) or _from_the_headers(texts, classes, positive)
    opposite = opposite or _opposite(name, classes, number)
    if name.lower() == opposite.lower():
        raise InputError(f"The quality and its opposite are both {name!r}.")
    if classes:
        target = Target(target.kind, (target.values == number).astype(np.int64), (opposite, name))
    return Quality(name, opposite, target)


def _are_names(classes: Classes) -> bool:
    return bool(classes) and isinstance(classes[0], str)


def _positive_class(classes: Classes, name: str | None, positive: str | None) -> int:
    """Which class has the quality. A wrong guess would turn the result on its head, so there is none."""
    listed = ", ".join(map(shown, classes))
    if positive:
        if (number := class_number(classes, positive)) is None:
            raise InputError(f"`positive` must be one of the classes: {listed or 'there are none, only numbers'}.")
        return number
    named = _are_names(classes)
    if named and name and (number := class_number(classes, name)) is not None:
        return number
    if classes == ("-", "+"):
        return 1
    if len(classes) > 2 or (name and (named or name.lower() == "false")):
        raise InputError(
            f"Which of the classes ({listed}) has the quality to ask about? Set positive=CLASS, "
            "or kind=ridge if they are amounts of it."
        )
    return 0 if named else 1


def _class_as_word(classes: Classes, number: int) -> str | None:
    """Only a name with letters will do: nobody can ask "Is this +?"."""
    if _are_names(classes) and any(letter.isalpha() for letter in shown(classes[number])):
        return shown(classes[number])
    return None


def _from_the_headers(texts: Texts, classes: Classes, positive: str | None) -> str:
    headers = {role: name.lower().replace("_", " ") for role, name in texts.table.headers.items()}
    if classes == (False, True) and not positive:
        if headers["label"].startswith("is "):
            return headers["label"].removeprefix("is ")
        unnamed = headers["label"].removesuffix("s") in USUAL_NAMES["label"]
        spelt_out = {label.lower() for label in texts.table.columns["label"]} == {"true", "false"}
        if unnamed and (spelt_out or headers["text"].removesuffix("s") in ("statement", "claim")):
            return "true"
    raise InputError(
        "The labels do not say what to ask the model. Name the quality that the higher label stands for, "
        "as in --set quality=true or --set quality=pleasant --set opposite=unpleasant."
    )


def _opposite(name: str, classes: Classes, number: int) -> str:
    if _are_names(classes) and len(classes) == 2 and name.lower() in classes:
        return shown(classes[1 - number])
    return {"true": "false", "false": "true"}.get(name.lower(), f"not {name}")
