"""The back end for a model in this process, or in its workers."""
