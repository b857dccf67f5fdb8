"""Plumbing for plugins that read or write: audio, folders, tables and messages. Reach it as `audiograph.io`."""

from audiograph.core.errors import counted, needing, suggest
from audiograph.core.source import short_path
from audiograph.core.urls import without_secrets
from audiograph.core.zones import zone_named
from audiograph.data.audio import count_channels, decode_pipe
from audiograph.data.audio.containers import container_chunks
from audiograph.data.audio.mono import keep_channels, to_mono
from audiograph.data.audio.pcm import Pcm
from audiograph.data.audio.stretch import read_stretches, stated_seconds
from audiograph.data.copies import copy_note, find_copies
from audiograph.data.dataset import label_key
from audiograph.data.folders import find_audio, find_files, is_audio, is_litter, is_store, matches_glob
from audiograph.data.table import Grid, Row, Table, as_cell, csv_line, read_grid, read_rows, read_table, read_text
from audiograph.data.verdicts import read_verdict
