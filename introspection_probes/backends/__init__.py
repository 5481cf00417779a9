"""What answers requests: a local model, a scripted responder, or the dry run."""
