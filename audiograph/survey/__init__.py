"""Asking questions of many recordings: where a sound is, and how often it was heard."""
