"""From labelled recordings to weights."""
