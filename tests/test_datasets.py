import csv
import io
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import audiograph as ag
from audiograph.data.splits import hold_out, with_folds
from label_files import RAVEN, made, marked

ROWS = [["a/x.wav", "dog", "0.5", "1.25"], ["a/x.wav", "big cat", "2", "3.5"], ["b/x.wav", "dog", "1", "1"]]
MARKED = {"a/x.wav": [("dog", 0.5, 1.25), ("big cat", 2, 3.5)], "b/x.wav": [("dog", 1, 1)]}


@pytest.fixture
def folder(tmp_path):
    return made(tmp_path, "a/x.wav", "b/x.wav")


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(range(4)),
    st.sets(st.sampled_from(["title", "empty", "spaces", "upper", "backslash", "comma", "quoted", "trailing"])),
)
def test_a_table_as_people_save_it_gives_the_clean_result(folder, separator, encoding, newline, order, habits):
    rows = [["file_name", "label", "onset", "offset"], *map(list, ROWS)]
    rows[0] = ["File Name", "LABEL", "Onset", "Offset"] if "upper" in habits else rows[0]
    for row in rows[1:]:
        row[0] = row[0].replace("/", "\\") if "backslash" in habits else row[0]
        row[2:] = [cell.replace(".", ",") for cell in row[2:]] if "comma" in habits else row[2:]
    rows = [
        [f" {row[n]} " if "spaces" in habits else row[n] for n in order] + [""] * ("trailing" in habits) for row in rows
    ]
    rows = [each for row in rows for each in ([row, [], [""] * 4] if "empty" in habits else [row])]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if "quoted" in habits else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(
        [["Survey, May"], []] * ("title" in habits) + rows
    )
    (folder / "metadata.csv").write_bytes(text.getvalue().encode(encoding))
    assert marked(folder) == MARKED


@given(st.text('ax/.w,;\t"\n\\1-e\0', max_size=30), st.sampled_from(["metadata.csv", "a/x.txt"]), st.booleans())
def test_any_table_is_read_or_refused_with_its_name(folder, text, name, header):
    (folder / name).write_text("file,label,onset,offset\na/x.wav,dog," * header + text)
    try:
        assert all(0 <= m.onset <= m.offset for clip in ag.read_dataset(folder) for m in clip.marks or ())
    except ag.AudiographError as error:
        assert str(folder) in str(error)
    (folder / name).unlink()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label,onset,offset\na/x.wav,dog,0,5,1,5", ":2: it has more cells"),
        ("file,label,onset,offset\na/x.wav,dog,5s,7", ":2: `5s` is no number"),
        ("file,label,onset,offset\na/x.wav,dog,3,1", ":2: the offset 1 is before"),
        ("file,species,class\na/x.wav,dog,pet", "--label-column with one of: class, species"),
        ("file,label\nx.wav,dog", "could mean"),
        ('file,label,onset,offset\na/x.wav,dog,0.5,"1,200"', "`1,200` could be thousands or decimals"),
        ("file,label\ny.wav,dog", "`y.wav` is not in"),
        ("file,label\na/x.wav,caf\xe9", "Save it as UTF-8"),
        ("name,label\nnobody,dog", "no column names the recordings.*--column file=NAME"),
    ],
)
def test_doubt_gets_a_message(folder, text, message):
    (folder / "metadata.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(ag.AudiographError, match=message):
        ag.read_dataset(folder)


def test_label_column_and_letter_case(folder):
    (folder / "metadata.csv").write_text("file,species,class\na/x.wav,dog,pet\nB/X.WAV,Dog,pet")
    assert [clip.labels for clip in ag.read_dataset(folder, label_column="Species")] == [("dog",), ("dog",)]


def test_spellings_of_a_label_are_one(folder):
    spellings = ["owl.", "\uff4f\uff57\uff4c", "owl", "OWL", "A", "a"]
    made(folder, metadata_csv="\n".join(["file,label", *(f"a/x.wav,{each}" for each in spellings)]))
    assert ag.read_dataset(folder)[0].labels == ("A", "a", "owl")


@pytest.mark.parametrize("role", ["label", "fold", "onset"])
def test_a_column_that_is_named_must_be_there(folder, role):
    made(folder, metadata_csv="file,kind\na/x.wav,dog", sizes_csv="file,bytes\na/x.wav,0")
    with pytest.raises(ag.AudiographError, match="no column `nope`. Its columns are: file, kind"):
        ag.read_dataset(ag.Dataset(folder, {role: "nope"}))
    assert ag.read_dataset(folder, label_column="kind")[0].labels == ("dog",)


def test_other_files_do_not_hide_the_folders_labels(folder):
    (folder / "notes.txt").write_bytes(b"caf\xe9")
    (folder / "found.csv").write_text("file,label,onset,offset,score\na/x.wav,dog,1,2,0.9")
    assert [clip.labels for clip in ag.read_dataset(folder)] == [("a",), ("b",)]
    (folder / "b" / "x.wav").unlink()
    assert marked(folder) == {"a/x.wav": [("dog", 1, 2)]}


def test_dcase(folder):
    (folder / "t.tsv").write_text("filename\tonset\toffset\tevent_label\na/x.wav\t1\t10.01\tDog\nb/x.wav\t\t\t\n")
    assert marked(folder) == {"a/x.wav": [("Dog", 1, 10.01)], "b/x.wav": []}
    (folder / "t.tsv").write_text("filename\tevent_labels\na/x.wav\tDog,Cat\n")
    assert [(clip.labels, clip.marks) for clip in ag.read_dataset(folder)] == [(("Cat", "Dog"), None)]


def test_audacity(folder, cli):
    (folder / "a/x.txt").write_text("0,5\t1,25\tdog\n\\\t100,0\t900,0\n2\t3.5\tbig cat\n4\t4\n")
    assert marked(folder) == {"a/x.wav": [*MARKED["a/x.wav"], ("event", 4, 4)]}
    assert ag.read_dataset(folder)[0].marks[0].low_hz == 100


def test_a_bad_first_label_is_no_title(folder):
    (folder / "a/x.txt").write_text("Survey\n#VALUE!\t1\tdog\n2\t3\tcat\n")
    with pytest.raises(ag.AudiographError, match="x.txt:2: `#VALUE!` is no number"):
        ag.read_dataset(folder)


def test_raven(folder):
    rows = "1\tWaveform 1\t1\t0.5\t1.25\t0\t900\tdog\n1\tSpectrogram 1\t1\t0.5\t1.25\t100\t900\tdog\n"
    (folder / "a/x.Table.1.selections.txt").write_text(
        f"{RAVEN}\tWho\n{rows}2\tSpectrogram 1\t1\t2\t3.5\t0\t9\tbig cat\n"
    )
    assert marked(folder) == {"a/x.wav": MARKED["a/x.wav"]}
    several = "1\tSpectrogram 1\t1\t61\t61\t0\t9\tC:\\survey\\b\\x.wav\t1\tdog\n"
    (folder / "all.txt").write_text(f"{RAVEN}\tBegin Path\tFile Offset (s)\tSpecies\n{several}")
    assert marked(folder) == MARKED


def test_the_official_layouts(data, tmp_path):
    for name in ("esc50", "speech-commands"):
        shutil.copytree(data / "layouts" / name, tmp_path / name, copy_function=shutil.copyfile)
        (tmp_path / name).chmod(0o755)
    (clip,) = ag.read_dataset(made(tmp_path / "esc50", "audio/1-100038-A-14.wav"))
    assert (clip.labels, clip.fold, clip.source) == (("chirping_birds",), 1, "100038")
    names = "bed/026290a7_nohash_0.wav", "bed/0c40e715_nohash_0.wav", "bed/ff_nohash_0.wav", "_background_noise_/x.wav"
    clips = ag.read_dataset(made(tmp_path / "speech-commands", *names))
    assert [(c.split, c.source) for c in clips] == [("validation", "026290a7"), ("test", "0c40e715"), ("train", "ff")]
    clips = ag.read_dataset(data / "layouts" / "urbansound8k")
    assert (len(clips), clips[0].labels, clips[0].marks, clips[0].fold) == (7, ("dog_bark",), None, 5)
    assert [len(ag.read_dataset(data / name)) for name in ("esc10", "urbansound8k-part")] == [400, 2148]


def test_made_folds_keep_sources_together_and_spread_labels(tmp_path):
    clips = with_folds([ag.Clip(tmp_path / str(n), ("ab"[n // 30],), source=str(n // 3)) for n in range(60)])
    for fold in range(1, 6):
        rest, held = hold_out(clips, fold)
        assert not {clip.source for clip in rest} & {clip.source for clip in held}
        assert {clip.labels for clip in held} == {("a",), ("b",)}


def test_a_source_on_both_sides_is_reported(folder, cli, tiny):
    (folder / "metadata.csv").write_text("file,label,split,source\na/x.wav,dog,train,s7\nb/x.wav,dog,test,s7")
    assert (
        "on both sides of the dataset's own split, such as s7"
        in cli("train", tiny, folder, "--out", folder / "m").stderr
    )
