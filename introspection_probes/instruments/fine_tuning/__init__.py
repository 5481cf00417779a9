"""Training a LoRA adapter on trials."""
