"""What the experiments with probes share: labelled texts, and probes on them."""
