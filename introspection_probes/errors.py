"""The one error that means: the input is wrong, and the message says how."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in what the user passed. The command line prints it without a traceback."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    choices = list(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def excerpt(text: str, width: int = 60) -> str:
    """A text in quotation marks, cut to a width that suits an error message."""
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def first_line(error: BaseException) -> str:
    return str(error).strip().split("\n")[0]
