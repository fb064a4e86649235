"""Sending a step to the model from the viewer, as `rerun` and `why` do."""
