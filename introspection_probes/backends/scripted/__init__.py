"""The back end whose read-outs come from a Python function."""
