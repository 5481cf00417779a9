"""What experiments share: the lab, splits, questions, grids, problems and sets of models."""
