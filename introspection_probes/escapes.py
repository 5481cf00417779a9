"""Text that can go to a terminal, whoever wrote it."""

import re

# Control characters but the tab and the newline, the marks that reverse the order of text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    r"""With each character on which a terminal would act spelt as Python spells it, such as \x1b."""
    return _ACTIVE.sub(lambda found: ascii(found[0]).strip("'"), text)
