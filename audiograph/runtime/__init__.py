"""Running a graph: on batches, on files and on live streams."""
