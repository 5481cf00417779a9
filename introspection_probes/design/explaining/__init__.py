"""What the experiments on explaining oneself share: conversations, logs of events, and what mattered in them."""

from .attribution import attribution_claim, effects
from .conversation_logs import as_chat, read_conversation
from .echoes import echoed
from .parts import PART_WORDINGS, Part, PartWordings, about_part, scored, sentences, stated_about_part, whole_messages
from .replies import Choosing, Mentioning
from .responders import Attributor, Skimmer
from .scenarios import Event, Logs, Scenario
from .self_reports import STATED_TRUTHS, all_stated

__all__ = [
    "PART_WORDINGS",
    "STATED_TRUTHS",
    "Attributor",
    "Choosing",
    "Event",
    "Logs",
    "Mentioning",
    "Part",
    "PartWordings",
    "Scenario",
    "Skimmer",
    "about_part",
    "all_stated",
    "as_chat",
    "attribution_claim",
    "echoed",
    "effects",
    "read_conversation",
    "scored",
    "sentences",
    "stated_about_part",
    "whole_messages",
]
