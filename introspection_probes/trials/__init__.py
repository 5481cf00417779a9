"""Trials as plain data: prompts, interventions, and requests for read-outs."""
