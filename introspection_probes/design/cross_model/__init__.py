"""What the cross-model experiments share: the settings of a panel of models, and the claims about it."""
