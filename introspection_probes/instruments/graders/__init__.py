"""Grading free-text replies: by rules, by a local model, or through an endpoint."""
