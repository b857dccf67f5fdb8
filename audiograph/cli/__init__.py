"""The command line: a thin shell over the Python API. Commands import torch only when they run."""

import logging
import os
import sys
import warnings

import typer

from audiograph.cli import data, inspect, learn, run
from audiograph.cli.console import Messages
from audiograph.errors import AudiographError, BadSamplesWarning, InputError

app = typer.Typer(
    help="One YAML audio graph that trains with gradients and runs live with the same results.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(inspect.check)
app.command()(inspect.nodes)
app.command()(data.extract)
app.command()(data.scenes)
app.command()(learn.train)
app.command("eval")(learn.evaluate)
app.command()(learn.compare)


def main() -> None:
    """Exit status: 0 done, 1 some input failed, 2 wrong usage or pipeline."""
    log, messages = logging.getLogger("audiograph"), Messages()
    log.handlers = [messages]
    log.setLevel(logging.INFO)
    log.propagate = False
    warnings.showwarning = lambda message, kind, *_: log.log(
        logging.ERROR if issubclass(kind, BadSamplesWarning) else logging.WARNING, "%s", message
    )
    try:
        app()
    except SystemExit as done:
        sys.exit(done.code or int(messages.failed))
    except AudiographError as error:
        log.error("%s", error)
        sys.exit(1 if isinstance(error, InputError) else 2)
    except OSError as error:
        log.error("%s%s.", f"{os.fsdecode(error.filename)}: " if error.filename else "", error.strerror or error)
        sys.exit(1)
