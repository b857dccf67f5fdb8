"""Scoring models, and comparing pipelines."""
