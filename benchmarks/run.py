"""Runs the named benchmarks, or all, and prints a Markdown table."""

import importlib
import sys

NAMES = ["log_mel", "push"]

if __name__ == "__main__":
    print("| work | audiograph | baseline | ratio | must | aim |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or NAMES:
        for cells in importlib.import_module(name).rows():
            print(f"| {' | '.join(cells)} |", flush=True)
