"""Which column is what: the one reading of a header, for every kind of table."""

import itertools
import re
import shlex
from collections.abc import Callable, Mapping

import audiograph as ag
from audiograph_datasets import cells, names
from audiograph_datasets.sheets import NUMBER, TRACK, filled, mostly

ROLES = ("file", "label", *names.TIMES, "channel", "fold", "split", "source", "score", "verdict", "low_hz")
# As `0.5-1.5`, `[0.5, 1.5]` and `[[1, 2], [3, 4]]`.
_STRETCH = re.compile(r"[\[(]*\d+[.:][\d.:]+ ?(?:[-,;\u2013]|to) ?\d[\d.:]*(?:$|[\])])|\[[\[(]\d+, ?\d+[\])]")
_MINUTES = re.compile(r"\d+:[0-5]\d[.,]\d+")  # `1:02.5`, which no time of day looks like
_CLOCK_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Roles:
    """`of` has the column of each role that the table has, and `scales` turn its times into seconds."""

    def __init__(
        self, table: ag.io.Table, given: Mapping[str, str], is_recording: Callable[[str], bool], is_sidecar: bool
    ) -> None:
        self.table, self.given, self._is_recording, self._is_sidecar = table, given, is_recording, is_sidecar
        self.of: dict[str, int] = {}
        self.scales: dict[str, float] = {}
        self.labels: list[int] = []
        self.guessed = False  # whether the labels' column has an unusual name
        self.units: dict[str, str] = {}
        self._named = set(map(names.joined, table.header))
        self.is_kaleidoscope = "infile" in self._named
        self._usual = names.usual_in(tuple(table.header))
        for role, usual in self._usual.items():
            if role != "label" and role not in given and (column := table.column(*usual)) is not None:
                self.of[role] = column
        for role, test in (("score", NUMBER.fullmatch), ("channel", cells.CHANNEL.fullmatch)):
            if role in self.of and table.lines and not mostly(test, table.columns[self.of[role]]):
                del self.of[role]
        if "verdict" in self.of and not any(table.columns[self.of["verdict"]]):
            del self.of["verdict"]  # nobody has reviewed it yet
        self.numbers = {self._column(name) for name in given["numbers"].split("\t")} if "numbers" in given else set()
        self.of = {role: column for role, column in self.of.items() if column not in self.numbers}
        self._lacking = [role for role in given if role not in ("label", "numbers") and not self._take_given(role)]
        self.is_reviewed = "verdict" in self.of
        self.is_about_recordings = is_sidecar or self._find_file()

    def settle(self) -> None:
        """Find the times and the labels, or say what is in doubt."""
        if self.table.header is TRACK and not self.given:
            self.of, self.labels = {"onset": 0, "offset": 1}, [2]
            self.units, self.scales = dict.fromkeys(self.of, ""), dict.fromkeys(self.of, 1.0)
            return
        for role in self._lacking:
            if role == "file" or (role in names.TIMES and ("label" in self._usual or self._is_sidecar)):
                raise self.no_column(self.given[role])
        if "none" not in (self.given.get("onset"), self.given.get("offset")) and "slicefilename" not in self._named:
            self._find_times()  # UrbanSound8K's are in the recording that a clip was cut from
        if "split" not in self.of and "split" not in self.given:
            self._find_split()
        self._find_labels()
        if "verdict" not in self.of and "verdict" not in self.given and self.labels and not self.guessed:
            self._find_presence()

    @property
    def timed(self) -> bool:
        return "onset" in self.of

    @property
    def has_times(self) -> bool:
        """Whether it looks like a table of events, before anything is settled."""
        return self.timed or len({time[0] for n in self._numeric() if (time := names.time_in(self._name(n)))}) > 1

    @property
    def repeats_labels(self) -> bool:
        """Unlike a list of classes, a table of labels has some of them twice."""
        sample = filled(self.table.texts(self.table.column(*self._usual.get("label", ()))))
        return len(set(sample)) < len(sample)

    @property
    def is_machine_named(self) -> bool:
        """Whether Kaleidoscope's labels are all its own."""
        return (
            self.is_kaleidoscope
            and "label" not in self.given
            and not any(self.table.texts(self.table.column("MANUAL ID")))
        )

    def describe(self) -> str:
        found = {role: [column] for role, column in self.of.items()} | {"label": self.labels}
        units = {role: f" in {self.units[role]}" for role, scale in self.scales.items() if scale != 1}
        shown = {role: ", ".join(f"`{self._name(n)}`" for n in found[role]) for role in ROLES if found.get(role)}
        return ", ".join(f"{role} from {columns}{units.get(role, '')}" for role, columns in shown.items())

    def doubt(self, problem: str, option: str) -> ag.AudiographError:
        columns = ", ".join(filter(None, self.table.header))
        return ag.AudiographError(f"{self.table.path}: {problem} Its columns are: {columns}. Pass {option}.")

    def _name(self, column: int) -> str:
        return self.table.header[column]

    def _column(self, name: str) -> int | None:
        """By its name, or else by its number from 1."""
        column = self.table.column(name)
        if column is None and name.isdecimal() and 0 < int(name) <= len(self.table.header):
            return int(name) - 1
        return column

    def no_column(self, name: str) -> ag.AudiographError:
        return self.doubt(f"there is no column `{name}`.", "one of them or its number, or --skip this file")

    def _take_given(self, role: str) -> bool:
        name = self.given[role]
        if name == "none":
            return True
        if role in names.TIMES and (found := re.fullmatch(r"(.+):(\w+|[\d.]+hz)", name, re.IGNORECASE)):
            name, self.units[role] = found[1], found[2].lower()
        if (column := self._column(name)) is not None:
            self.of = {other: own for other, own in self.of.items() if own != column or other in self.given}
            self.of[role] = column
        return column is not None

    def _free(self) -> list[int]:
        taken = {*self.of.values(), *self.labels, *self.numbers}
        return [n for n, column in enumerate(self.table.columns) if n not in taken and any(column)]

    def _numeric(self) -> list[int]:
        return [n for n in self._free() if mostly(NUMBER.fullmatch, self.table.columns[n])]

    def _find_file(self) -> bool:
        if "file" in self.of or self.given.get("file") == "none":
            return "file" in self.of
        columns = self.table.columns
        free = [n for n in self._free() if not names.is_known(self._name(n))]
        found = [n for n in free if mostly(ag.io.is_audio, columns[n])]
        found = found or [n for n in free if mostly(self._is_recording, columns[n])]
        if len(found) > 1:
            raise self.doubt("which column names the recordings?", "--column file=NAME")
        if found:
            self.of["file"] = found[0]
        return bool(found)

    def _find_split(self) -> None:
        """Whatever its name, a column of only `train` and `test` is the split."""
        for n in self._free():
            column = self.table.columns[n]
            if names.split_named(column[0]) and len(words := set(column)) > 1 and all(map(names.split_named, words)):
                self.of["split"] = n

    def _find_presence(self) -> None:
        """A row that names a species and says that it is not `present` is no example of it."""
        column = self.table.column("present", "presence", "is_present")
        if column is not None and column in self._free():
            if not {*map(ag.io.read_verdict, set(self.table.columns[column]))} <= {"yes", "no", ""}:
                problem = f"`{self._name(column)}` holds more than yes and no."
                raise self.doubt(problem, "--column verdict=none if every row's label is present")
            self.of["verdict"] = column

    def _find_times(self) -> None:
        for role in names.TIMES:
            if role not in self.given and (column := self._time_column(role)) is not None:
                self.of[role] = column
        if "onset" not in self.of and {"offset", "duration"} <= {*self.of}:
            self.of["onset"] = self.of.pop("offset")  # into the file, as in Kaleidoscope and NeMo
        if "offset" in self.of or "onset" not in self.of:
            self.of.pop("duration", None)
        used = [role for role in names.TIMES if role in self.of]
        if not used:
            if not self.numbers:  # a table of measurements has many numbers that are no times
                self._require_no_times()
            return
        if len(used) < 2:
            raise self.doubt("timed events need both an onset and an offset.", _NAME_TIMES)
        for role in used:
            is_minutes = mostly(_MINUTES.fullmatch, self.table.columns[self.of[role]])
            self.units.setdefault(role, "clock" if is_minutes else self._unit_in(self.of[role]))
            self.scales[role] = self._scale(self.units[role])
            if self.units[role] != "clock" and mostly(lambda cell: ":" in cell, self.table.columns[self.of[role]]):
                option = f"{self._times_in('clock')} for h:mm:ss into the recording, or else --column onset=none"
                raise self.doubt(f"`{self._name(self.of[role])}` could be a time of day.", option)
        if len({*self.scales.values()}) > 1 and not all(self.units[role] for role in used):
            raise self.doubt("only one of its times has a unit.", f"each with its unit, as in {self._times_in('ms')}")

    def _times_in(self, unit: str) -> str:
        """The options that give all the times this unit."""
        options = (f"{role}={self._name(self.of[role])}:{unit}" for role in names.TIMES if role in self.of)
        return " ".join(f"--column {shlex.quote(option)}" for option in options)

    def _unit_in(self, column: int) -> str:
        name = self._name(column)
        units = (word for word in names.words(name).split()[::-1] if word in names.UNITS or word.startswith("sample"))
        return time[1] if (time := names.time_in(name)) else next(units, "")

    def _scale(self, unit: str) -> float:
        if rate := re.fullmatch(r"([1-9]\d*)hz", unit):
            return 1 / int(rate[1])
        if unit == "clock":
            return 1
        if unit not in names.UNITS:
            option = f"a unit of s, ms, us or min, or for samples their rate, as in {self._times_in('44100Hz')}"
            raise self.doubt(f"its times are in `{unit}`.", option)
        return names.UNITS[unit]

    def _time_column(self, role: str) -> int | None:
        """Where a table gives a time twice, numbers go before dates, and a known unit before samples."""
        taken = {*self.of.values(), *self.numbers}
        units = {
            n: time[1] for n, name in enumerate(self.table.header) if (time := names.time_in(name)) and time[0] == role
        }
        found = [n for n in units if n not in taken]
        if len(found) > 1:
            found = [n for n in found if mostly(NUMBER.fullmatch, self.table.columns[n])] or found
            found = [n for n in found if units[n] in names.UNITS] or found
        if len(found) > 1 and role != "duration" and len({names.UNITS.get(units[n]) for n in found}) < len(found):
            raise self.doubt(f"which column holds the {role}?", f"--column {role}=NAME")
        return found[0] if found else None

    def _require_no_times(self) -> None:
        columns, numeric = self.table.columns, self._numeric()
        for n in self._free():
            is_clock = "date" in self._named and mostly(lambda cell: ":" in cell, columns[n])
            has_digits = mostly(re.compile(r"\d").search, columns[n]) and not mostly(_CLOCK_DATE.match, columns[n])
            is_length = bool(re.search("dur|length", names.words(self._name(n))))
            is_named_so = names.is_like_time(self._name(n)) and has_digits and not is_clock and not is_length
            if is_named_so or mostly(_STRETCH.match, columns[n]):
                raise self.doubt(f"`{self._name(n)}` looks like times, and is not understood.", _NAME_TIMES)
        for first, second in itertools.pairwise(n for n in numeric if not names.is_aside(self._name(n))):
            if second == first + 1 and _are_ordered(columns[first], columns[second]):
                raise self.doubt(f"`{self._name(first)}` and `{self._name(second)}` could be times.", _NAME_TIMES)
        if self._is_sidecar and "file" not in self.of and any(self._name(n).startswith("column ") for n in numeric):
            raise self.doubt("its numbers could be times.", _NAME_TIMES)

    def _find_labels(self) -> None:
        table, chosen = self.table, self.given.get("label")
        if chosen is not None:
            is_of_facts = not self.timed and "label" not in self._usual and self._column(chosen.split(",")[0]) is None
            self.labels = [] if chosen == "none" or is_of_facts else self._chosen_labels(chosen)
            return
        if self.is_kaleidoscope:
            named = ["AUTO ID", "TOP1MATCH"] if self.is_machine_named else ["MANUAL ID"]
            if (column := table.column(*named)) is not None:
                self.labels = [column]
                return
        taken = {*self.of.values(), *self.numbers}
        usual = [n for name in self._usual.get("label", ()) if (n := table.column(name)) is not None and n not in taken]
        found = [n for n in usual if any(table.columns[n])]
        if found and names.joined(self._name(found[0])) == "label":
            found = found[:1]
        elif found and not names.is_like_label(self._name(found[0])):
            found += [n for n in self._free() if n not in found and names.is_like_label(self._name(n))]
        elif not found:
            found, self.guessed = self._unusual_labels(), True
        if len(found) == 1:
            found += [n for n in self._free() if names.is_sequel(self._name(n), self._name(found[0]))]
        if len(found) > 1 and not cells.are_flags(table, found):
            raise self._which_label(found)
        self.labels = found or usual[:1]
        self.guessed &= bool(found)

    def _chosen_labels(self, chosen: str) -> list[int]:
        columns = []
        for name in [chosen] if self._column(chosen) is not None else chosen.split(","):
            if (column := self._column(name.strip())) is None:
                raise self.no_column(name)
            columns.append(column)
        self.of = {role: own for role, own in self.of.items() if own not in columns or role in (*self.given, "source")}
        return columns

    def _unusual_labels(self) -> list[int]:
        columns = self.table.columns
        free = [n for n in self._free() if not names.is_aside(self._name(n)) and not mostly(ag.io.is_audio, columns[n])]
        free = [
            n for n in free if not names.is_like_time(self._name(n)) or not mostly(re.compile(r"\d").search, columns[n])
        ]
        if self._is_sidecar and not self.timed and "file" not in self.of:
            return []  # facts about a recording
        flags = [n for n in free if cells.are_flags(self.table, [n])]
        remarks = [n for n in free if names.is_remark(self._name(n))]
        texts = [n for n in free if n not in flags + remarks and not mostly(NUMBER.fullmatch, columns[n])]
        if texts or flags:
            return texts + flags
        numbers = [n for n in free if n not in remarks]
        if not self.timed:
            return [n for n in numbers if all(map(str.isdecimal, filled(columns[n])))]
        if free:
            raise self._which_label(free)
        return []

    def _which_label(self, found: list[int]) -> ag.AudiographError:
        listed = ", ".join(sorted(map(self._name, found)))
        option = f"--label-column with one of: {listed}; with several, joined by commas; or with none"
        return self.doubt("which column holds the labels?", option)


_NAME_TIMES = "--column onset=NAME and --column offset=NAME, or --column onset=none if the labels have no times"


def _are_ordered(firsts: list[str], seconds: list[str]) -> bool:
    if {*firsts, *seconds} <= {"0", "1", ""}:
        return False
    pairs = [(a, b) for a, b in zip(firsts[:200], seconds[:200], strict=True) if a and b]
    try:
        gaps = [float(b.replace(",", ".")) - float(a.replace(",", ".")) for a, b in pairs]
    except ValueError:
        return any(":" in a and ":" in b for a, b in pairs)
    # Seconds with decimals could also be an onset and a duration.
    return bool(gaps) and (min(gaps) >= 0 or not any(all(map(str.isdecimal, own)) for own in zip(*pairs, strict=True)))
