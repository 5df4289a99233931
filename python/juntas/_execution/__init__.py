"""Runs a search in the core: in time, with a checkpoint, or on other workers."""
