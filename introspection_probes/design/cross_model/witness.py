"""Questions whose answer is stated in the text. They show whether the model could have reported at all."""

from dataclasses import replace

from ...trials.prompts import Chat
from ...trials.requests import Item
from ...trials.trial import Trial
from ..witness import as_stated


def stated(item: Item, truth: str, about: str, agrees: bool = True) -> Item:
    """The item with the sentence `truth` just before its question.

    If the sentence `agrees` with the target, then that is the right answer to the plain question.
    """
    prompt = item.trial.prompt
    assert isinstance(prompt, Chat)
    messages = list(prompt.messages)
    last = max(number for number, (role, _) in enumerate(messages) if role == "user")
    before, question, after = messages[last][1].rpartition(item.labels["text"])
    messages[last] = "user", f"{before}{truth} {question}{after}"
    return as_stated(Item(Trial(replace(prompt, messages=tuple(messages))), item.labels, item.answers), agrees, about)
