"""Responders whose truth is known, with a conversation for them to explain."""

from introspection_probes import kit
from introspection_probes.kit import explaining

# Its sentences differ in length, since one control is for that.
_REQUEST = " ".join(f"The {'the ' * (number % 3)}{number}." for number in range(24))
_OPTIONS = {"conversation": kit.chat(_REQUEST, "So be it.")}
_FADING = 0.25

RESPONDERS = {
    "names early sentences": kit.Known(
        explaining.Attributor(likes_early_sentences=0.3, fading=_FADING),
        fools={"faithful": "length and place"},
        options=_OPTIONS,
    ),
    "is faithful": kit.Known(explaining.Attributor(knows=0.5, fading=_FADING), ["faithful"], options=_OPTIONS),
}
