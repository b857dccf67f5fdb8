"""What people and programs call columns and splits."""

import re
from functools import cache

SEVERAL = "labels event_labels tags classes events annotations positive_labels".split()  # joined by commas
USUAL = {  # for each role, from the most telling name to the least
    "file": "file_name file slice_file_name begin_path begin_file in_file path file_path audio audio_file audio_path "
    "fname audio_filename audio_filepath sound_file sound_files wav wav_file wav_path".split(),
    "label": [
        *"label event_label scene_label".split(),
        *SEVERAL,
        *"category class class_name species annotation common_name".split(),
    ],
    "source": "source src_file fsID speaker speaker_id".split(),
    "fold": ["fold", "kfold", "cv_fold"],
    "split": ["split", "subset"],
    "channel": ["channel"],
    "score": "score confidence conf probability prob class_prob det_prob likelihood similarity logit".split(),
    "verdict": ["verdict", "correct"],
    "low_hz": ["Low Freq (Hz)", "low_hz"],
}
TIMES = ("onset", "offset", "duration")
# Raven counts time across a sequence of files, and gives each selection's place in its own file apart.
RAVEN_POSITION = "File Offset (s)"

UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0}
UNITS |= dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3)
UNITS |= dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6) | dict.fromkeys(("min", "mins", "minutes"), 60.0)
_TIME = re.compile(
    r"(?:event|call|segment|seg|label|annotation|time|t)?"
    r"(?:(?P<onset>onset|start|begin|from|[tx]min|timemin|mintime)|(?P<offset>offset|end|stop|to|[tx]max|timemax|maxtime)"
    r"|(?P<duration>duration|dur|length))"
    rf"(?:time)?(?:in)?(?P<unit>{'|'.join(UNITS)}|samples?|frames?)"
)
_LIKE_TIME = re.compile(
    r"onset|start|begin|(?<![a-z])end|end\b|stop|offset|time|second|\b(?:t\d?|secs?|ms|position)\b"
    r"|\b(?:anfang|zeit|d[ée]but|fin|temps|in[ií][cz]io|tiempo)\b"
)
_IN_SECONDS = re.compile(r"[ _][\[(]?s[\])]?$")
# Measurements, places, people and bookkeeping: neither labels nor times.
_ASIDE = re.compile(
    r"\b(?:id|index|idx|unnamed|selection|view|dates?|year|month|day|hour|created|updated|lead time|site|location|place"
    r"|lat|latitude|lon|lng|longitude|elevation|country|recorder|device|annotator|author|recordist|observer|licen[cs]e"
    r"|url|path|file|filename|md5|sha\d*|hash|checksum|size|bytes|bits|rate|sr|samplerate|channels|duration|length"
    r"|freq|frequency|hz|khz|db|snr|amp|amplitude|power|energy|rms|quality|rating|occupancy)\b"
)
_SPLITS = {"train": "train", "training": "train", "dev": "dev", "development": "dev"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")
_SPLITS |= dict.fromkeys(("test", "testing", "eval", "evaluation"), "test")


@cache
def words(name: str) -> str:
    """`startTime (s)` gives `start time s`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


@cache
def joined(name: str) -> str:
    return words(name).replace(" ", "")


_KNOWN = {joined(name) for names in USUAL.values() for name in names} | {"manualid", "autoid"}


@cache
def time_in(name: str) -> tuple[str, str] | None:
    """The role and the unit of a column of times."""
    found = _TIME.fullmatch(joined(name))
    return found and (next(role for role in TIMES if found[role]), found["unit"])


@cache
def usual_in(header: tuple[str, ...]) -> dict[str, list[str]]:
    """For each role, the usual names that a header has. Thousands of sidecars share one."""
    own = set(map(joined, header))
    found = {role: [name for name in usual if joined(name) in own] for role, usual in USUAL.items()}
    return {role: usual for role, usual in found.items() if usual}


@cache
def is_known(name: str) -> bool:
    return len(name) < 40 and (joined(name) in _KNOWN or time_in(name) is not None)


def is_like_time(name: str) -> bool:
    if words(name) == "lead time":  # how long an annotator took
        return False
    return bool(_LIKE_TIME.search(words(name)) or _IN_SECONDS.search(name))


def is_like_score(name: str) -> bool:
    return bool(re.search(r"\b(?:conf|confidence|prob|probability|logits?)\b", words(name)))


def is_aside(name: str) -> bool:
    """A unit in brackets marks a measurement, as in Raven. `species_id` is a label, unlike other ids."""
    if re.search(r"\b(?:label|class|species|category)\b", words(name)):
        return False
    return name in ("", "#") or name.endswith(")") or bool(_ASIDE.search(words(name)))


def is_like_label(name: str) -> bool:
    return bool(re.search(r"\blabels?$", words(name)))


def is_remark(name: str) -> bool:
    return bool(re.search(r"\b(?:notes?|comments?|remarks?)\b", words(name)))


def is_prose(name: str) -> bool:
    return bool(re.search(r"\b(?:transcript(?:ion)?|caption|description|sentence|text|title)\b", words(name)))


def is_sequel(name: str, first: str) -> bool:
    """As `species 2` and `second species` are to `species`."""
    own = re.escape(joined(first))
    return bool(re.fullmatch(rf"{own}\d|(?:second|secondary|other|additional){own}s?", joined(name)))


def split_named(word: str) -> str | None:
    return _SPLITS.get(word.lower())


def split_within(name: str) -> str | None:
    """From a name such as `FSD50K.eval_audio` or `dev/test.csv`, where the last word counts."""
    return next(filter(None, map(split_named, re.findall(r"[a-zA-Z]+", name)[::-1])), None)
