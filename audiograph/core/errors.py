"""The mistakes that a user can make. Each is shown as a message, never as a traceback."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class AudiographError(Exception):
    """The base of all errors that a user can mend. A command shows its message, and ends with status 2."""


class PipelineError(AudiographError, ValueError):
    """A pipeline that cannot be built or run as asked."""


class OptionError(PipelineError):
    """A node raises `OptionError(option, message)` for a wrong value. audiograph adds the pipeline's file and line."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(option, message)
        self.option = option
        self.message = message

    def __str__(self) -> str:
        return f"`{self.option}`: {self.message}"


class StaleWeightsError(PipelineError):
    """A change to a model that its weights do not survive."""


class InputError(AudiographError):
    """Audio or labels that cannot be read: the command ends with status 1."""


class AudioWarning(UserWarning):
    """A fault in a recording that is read all the same. If it `fails`, the command ends with status 1."""

    fails = False


class DamageWarning(AudioWarning):
    """Stretches that were lost or damaged, and were replaced by silence."""


class CutShortWarning(AudioWarning):
    """A file that ends before its audio does."""

    fails = True


class BadSamplesWarning(AudioWarning):
    """Samples that were NaN or out of all range, and were replaced by silence."""

    fails = True


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence for an error message: the choice that is closest to `word` as a question, or else a list of them."""
    known = sorted(choices)
    lowered = {choice.lower(): choice for choice in known}
    holding = [choice for choice in lowered if str(word).lower() in re.split(r"[ ,()]+", choice)]
    close = sorted(holding, key=len) or difflib.get_close_matches(str(word).lower(), lowered, n=1)
    if close:
        return f"Did you mean `{lowered[close[0]]}`?"
    if len(known) > 30:
        return f"Choose from: {', '.join(known[:12])}, and {len(known) - 12} more."
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def printable(text: str) -> str:
    """Spell out tabs, newlines and escape codes, so that a name cannot break a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Put `with needing("serve"):` around the imports of an extra. A failure then gives the install command."""
    try:
        yield
    except ImportError as error:
        folder = "./light" if extra in ("mic", "serve") and not find_spec("torch") else "."
        message = f'`{error.name}` is not installed. In audiograph\'s folder, run: pip install "{folder}[{extra}]"'
        raise AudiographError(message) from error


def counted(count: int, one: str, many: str | None = None) -> str:
    """The count and its words, which are `one` for a single thing. By default, `many` adds an s to those."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
