"""Whole jobs: running recordings from a source to sinks, and extracting features."""
