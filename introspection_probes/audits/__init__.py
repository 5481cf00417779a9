"""The audit: every experiment on one model, within a time budget."""
