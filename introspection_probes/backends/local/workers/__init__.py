"""Sharing a step's trials among processes, on Ray."""
