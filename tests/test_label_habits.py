"""The habits of annotation tools and spreadsheets, and advice that works when it is followed."""

import json
import re
import shlex

import pytest

import audiograph as ag
from label_files import RAVEN, labelled, made, marked, unknown

OWL = {"a.wav": [("owl", 0.5, 1.5)]}


def refusal(folder):
    with pytest.raises(ag.AudiographError) as error:
        ag.read_dataset(folder)
    return str(error.value)


def advised(message, option):
    """The values that a message gives for an option, as a shell would pass them."""
    return [shlex.split(value)[0].rstrip(".,") for value in re.findall(rf"{option} ('[^']+'|\S+)", message)]


@pytest.mark.parametrize(
    "text",
    [
        "file,Start Time,End Time,label\na.wav,0:00:00.5,0:00:01.5,owl",
        "file,start_sample,end_sample,label\na.wav,22050,66150,owl",
    ],
)
def test_advice_on_units_settles_both_times(tmp_path, text):
    options = advised(refusal(made(tmp_path, "a.wav", labels_csv=text)), "--column")
    columns = dict(option.split("=") for option in options[:2])
    assert marked(ag.Dataset(tmp_path, columns)) == OWL


@pytest.mark.parametrize("names", [["dog/Label Track [1].txt"], ["dog/a.jams", "cat/b.jams"], ["dog/a.wav.data"]])
def test_advice_to_skip_works(tmp_path, names):
    made(tmp_path, "dog/a.wav", "cat/b.wav", dict.fromkeys(names, "1\t2\towl\n"))
    skip = advised(refusal(tmp_path), "--skip")
    assert labelled(ag.Dataset(tmp_path, skip=skip)) == {"cat/b.wav": ("cat",), "dog/a.wav": ("dog",)}


def test_minutes_with_a_fraction_are_no_time_of_day(tmp_path):
    text = "#,Name,Start,End,Length\nR1,owl,1:00.500,1:01.500,0:01.000\n"
    assert marked(made(tmp_path, "a.wav", a_csv=text)) == {"a.wav": [("owl", 60.5, 61.5)]}


def test_milliseconds_with_a_mark_between_thousands(tmp_path):
    made(tmp_path, "a.wav", labels_csv="file;start_ms;end_ms;label\na.wav;1.500;2.500;owl")
    assert "`1.500` could be thousands" in refusal(tmp_path)
    assert marked(made(tmp_path, labels_csv="file,start_ms,end_ms,label\na.wav,500.000,1500.000,owl")) == OWL


def test_a_second_column_of_species_is_not_dropped(tmp_path):
    made(tmp_path, "a.wav", labels_csv="file,species,species 2\na.wav,owl,frog")
    assert "joined by commas" in refusal(tmp_path)
    assert labelled(ag.Dataset(tmp_path, {"label": "species,species 2"})) == {"a.wav": ("frog", "owl")}


def test_a_species_that_is_not_present(tmp_path):
    made(tmp_path, "a.wav", "b.wav", labels_csv="file,species,present\na.wav,owl,1\nb.wav,owl,0")
    assert labelled(tmp_path) == {"a.wav": ("owl",), "b.wav": ()}
    assert "more than yes and no" in refusal(made(tmp_path, labels_csv="file,species,present\na.wav,owl,absent"))


@pytest.mark.parametrize(
    "text",
    [
        "file,labels\na.wav,\"('frog', 'owl')\"",
        'FOLDER,IN FILE,OFFSET,DURATION,MANUAL ID\n,a.wav,0,1,"owl,frog"',
        'annotation_id,audio,topic\n1,b.wav,owl\n2,a.wav,"{""choices"":[""owl"",""frog""]}"',
    ],
)
def test_several_labels_in_a_cell(tmp_path, text):
    assert labelled(made(tmp_path, "a.wav", "b.wav", labels_csv=text))["a.wav"] == ("frog", "owl")


def test_label_studio_with_notes_relations_and_renamed_uploads(tmp_path):
    region = {"start": 0.5, "end": 1.5}
    results = [
        {"id": "x", "type": "labels", "value": region | {"labels": ["owl"]}},
        {"id": "x", "type": "textarea", "value": region | {"text": ["faint"]}},
        {"type": "relation", "from_id": "x", "to_id": "x"},
    ]
    task = {"data": {"audio": "/data/upload/1/ab12cd34-my_take_2.wav"}, "annotations": [{"id": 1, "result": results}]}
    made(tmp_path, "my take (2).wav", project_json=json.dumps([task]))
    assert marked(tmp_path) == {"my take (2).wav": OWL["a.wav"]}
    assert unknown(tmp_path) == []


def test_events_kept_column_by_column(tmp_path):
    events = {"a.wav": {"start": [1, 3], "end": [2, 4], "label": ["owl", "frog"]}}
    events["b.wav"] = {"start": [], "end": [], "label": []}
    text = "\n".join(json.dumps({"file_name": name, "events": own}) for name, own in events.items())
    made(tmp_path, *events, metadata_jsonl=text)
    assert marked(tmp_path) == {"a.wav": [("owl", 1, 2), ("frog", 3, 4)], "b.wav": []}


def test_an_empty_list_of_events(tmp_path):
    made(tmp_path, "a.wav", "b.wav", a_json='[{"start": 0.5, "end": 1.5, "label": "owl"}]', b_json="[]")
    assert marked(tmp_path) == OWL | {"b.wav": []}


def test_captions_do_not_replace_class_folders(tmp_path):
    made(tmp_path, "dog/a.wav", "cat/b.wav", metadata_csv="file_name,caption\ndog/a.wav,It barks\ncat/b.wav,It purrs")
    assert "disagree" in refusal(tmp_path)


def test_acoustic_scenes(tmp_path):
    made(tmp_path, "a.wav", meta_csv="filename\tscene_label\tidentifier\tsource_label\na.wav\tbus\tlyon-2\ta")
    assert labelled(tmp_path) == {"a.wav": ("bus",)}


def test_fsd50k_with_its_raw_annotations(tmp_path):
    tables = {"FSD50K.ground_truth/dev.csv": 'fname,labels,split\n11,"Bark,Dog",train'}
    tables["FSD50K.metadata/collection/collection_dev.csv"] = "fname,labels\n11,Bark"
    assert labelled(made(tmp_path, "FSD50K.dev_audio/11.wav", tables)) == {"FSD50K.dev_audio/11.wav": ("Bark", "Dog")}


def test_ravens_own_detector_beside_labels(tmp_path):
    table = f"{RAVEN}\tOccupancy\tAnnotation\n1\tSpectrogram 1\t1\t1\t2\t100\t900\t0.8\t"
    made(tmp_path, "a.wav", "b.wav", {"b.Band.Limited.Energy.Detector.selections.txt": table}, a_txt="1\t2\towl")
    assert "may be a detector's output" in refusal(tmp_path)


def test_clips_of_detected_events_deep_in_the_dataset(tmp_path):
    made(tmp_path, "dog/a.wav", "cat/b.wav", "out/clips/Dog bark/dog_a_score0.96_0.56s.wav")
    assert labelled(tmp_path) == {"cat/b.wav": ("cat",), "dog/a.wav": ("dog",)}


@pytest.mark.parametrize(
    "tables",
    [
        {"birds.csv": "file,start,end,species,Confidence Score\ndog/a.wav,0,5,owl,0.8"},
        {"birds.csv": "file,start,end,species,Confidence (%)\ndog/a.wav,0,5,owl,80%"},
        {"birds.csv": "file,predicted_label\ndog/a.wav,dog"},
        {"dog/a.txt": "0\t3\towl;0.83"},
    ],
)
def test_other_detectors_do_not_replace_class_folders(tmp_path, tables):
    assert "may be a detector's output" in refusal(made(tmp_path, "dog/a.wav", "cat/b.wav", tables))


@pytest.mark.parametrize(
    "tables",
    [
        {"birds.csv": "filename,start,end,label,logit\ndog/a.wav,0,5,owl,-1.2"},
        {"sample_submission.csv": "fname,label\na.wav,Laughter Flute"},
    ],
)
def test_logits_and_sample_submissions_are_skipped(tmp_path, tables):
    assert labelled(made(tmp_path, "dog/a.wav", "cat/b.wav", tables)) == {"cat/b.wav": ("cat",), "dog/a.wav": ("dog",)}


@pytest.mark.parametrize("name", ["labels.yaml", "train_labels.pkl", "meta.csv.gz"])
def test_labels_in_a_format_that_is_not_read(tmp_path, name):
    assert f"--skip {name}" in refusal(made(tmp_path, "x/a.wav", "y/b.wav", {name: "a.wav: dog"}))


@pytest.mark.parametrize(
    "content",
    [{"a": "dog", "b": "cat"}, {"a": {"label": "dog"}, "b": {"label": "cat"}}, {"dog": ["a.wav"], "cat": ["b.wav"]}],
)
def test_json_by_recording_or_by_label(tmp_path, content):
    made(tmp_path, "x/a.wav", "y/b.wav", labels_json=json.dumps(content))
    assert labelled(tmp_path) == {"x/a.wav": ("dog",), "y/b.wav": ("cat",)}


@pytest.mark.parametrize(
    "text",
    [
        "file;label;Początek (s);Koniec (s)\na.wav;dog;1;3",
        "file,label,Zeit\na.wav,dog,0:03",
        'file,label,at\na.wav,dog,"[[1, 2]]"',
    ],
)
def test_times_in_other_languages_and_in_lists(tmp_path, text):
    assert "looks like times" in refusal(made(tmp_path, "a.wav", labels_csv=text))


@pytest.mark.parametrize(
    "tables",
    [
        {"train.csv": "file,label\n1.wav,owl", "test.csv": "file,label\n1.wav,frog"},
        {"labels.csv": "folder,file,label\ntrain,1.wav,owl\ntest,1.wav,frog"},
    ],
)
def test_recordings_of_one_name(tmp_path, tables):
    made(tmp_path, "train/1.wav", "test/1.wav", tables)
    assert labelled(tmp_path) == {"train/1.wav": ("owl",), "test/1.wav": ("frog",)}


def test_a_missing_site_does_not_lend_its_labels(tmp_path, caplog):
    made(tmp_path, "siteA/1.wav", labels_csv="site,file,label\nsiteA,1.wav,owl\nsiteB,1.wav,frog")
    assert labelled(tmp_path) == {"siteA/1.wav": ("owl",)}
    assert "`siteB/1.wav` is not in" in caplog.text


def test_elans_text_export(tmp_path):
    text = "default\t\t00:00:00.500\t0.5\t00:00:01.500\t1.5\t00:00:01.000\t1.0\towl"
    assert marked(made(tmp_path, "a.wav", a_txt=text)) == OWL


def test_a_question_mark_is_no_class(tmp_path):
    made(tmp_path, "a.wav", a_txt="0.5\t1.5\towl\n2\t3\t?")
    assert (marked(tmp_path), unknown(tmp_path)) == (OWL, [("", 2, 3)])
