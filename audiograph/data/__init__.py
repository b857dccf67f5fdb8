"""Reading audio and labelled datasets."""
