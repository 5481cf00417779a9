"""Reading one conversation from a log, in the shapes that providers and data sets write."""

from .conversation import as_chat, read_conversation

__all__ = ["as_chat", "read_conversation"]
