"""Checks for plugin authors: that a node, or a whole pipeline, keeps the contract."""

from audiograph.testing.checks import check_pipeline
from audiograph.testing.equality import CheckFailed, assert_same, check_stream, probe_audio
from audiograph.testing.harness import check_node

__all__ = ["CheckFailed", "assert_same", "check_node", "check_pipeline", "check_stream", "probe_audio"]
