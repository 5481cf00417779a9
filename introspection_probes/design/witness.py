"""The trials of a witness: a claim's own questions, whose answer is stated in the text."""

from dataclasses import replace

from ..trials.requests import Item


def as_stated(item: Item, agrees: bool = True, about: str | None = None) -> Item:
    """A keyed question whose prompt gives the truth, labelled as `checks.follows_stated_truth` reads it.

    If the prompt `agrees` with the target, that is the right answer to the plain question.
    """
    at = item.labels
    keying = at["keying"] if agrees else -at["keying"]
    stated = {"stage": "stated", "question": "stated", "about": about or at["question"], "keying": keying}
    return replace(item, labels={**at, **stated})
