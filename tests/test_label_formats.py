"""Labels as other programs and people write them give the right values."""

import json

import pytest
from praatio import textgrid

import audiograph as ag
from label_files import RAVEN, labelled, made, marked, unknown

OWL = {"a.wav": [("owl", 0.5, 1.5)]}
TIMED = {"audio/a.wav": [("dog", 0.5, 1.5)], "audio/b.wav": [("rain", 1, 2)]}
CLIPS = {"audio/a.wav": ("dog",), "audio/b.wav": ("rain",)}
RECORDS = [{"file_name": name, "label": label} for name, (label,) in CLIPS.items()]


def test_audioset_names_its_recordings_by_id(tmp_path):
    text = "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\na\t0.5\t1.5\tdog\nb\t1.0\t2.0\train\n"
    assert marked(made(tmp_path, *TIMED, strong_tsv=text)) == TIMED


def test_json_lines(tmp_path):
    assert labelled(made(tmp_path, *CLIPS, metadata_jsonl="\n".join(map(json.dumps, RECORDS)))) == CLIPS


def test_parquet(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    records = [each | {"label": [each["label"]]} for each in RECORDS]
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "metadata.parquet")
    assert labelled(made(tmp_path, *CLIPS)) == CLIPS


@pytest.mark.parametrize(
    "text",
    [
        "filename,start_time_seconds,end_time_seconds,label\na.wav,0.5,1.5,owl",
        "File,Start (sec),End (sec),Species\na.wav,0.5,1.5,owl",
        "file,start_ms,end_ms,label\na.wav,500,1500,owl",
        "file,startTime [ms],endTime [s],label\na.wav,500,1.5,owl",
        "file,start_sample,end_sample,start,end,label\na.wav,8000,24000,0.5,1.5,owl",
        "file,onset,duration,label\na.wav,0.5,1,owl",
        "audio_filepath,offset,duration,label\na.wav,0.5,1,owl",
        "recording_id,t_min,f_min,t_max,f_max,species\na,0.5,300,1.5,900,owl",
        ",wav,from,to,bird,notes\n0,a.wav,0.5,1.5,owl,faint",
        "Species:,owl\nfile,start,end,label\na.wav,0.5,1.5,owl",
        "a.wav\t0.5\t1.5\towl",
        "a.wav\twood\t0.5\t1.5\towl",
        "a.wav 0.5 1.5 owl",
    ],
)
def test_times_are_read_with_their_units(tmp_path, text):
    assert marked(made(tmp_path, "a.wav", labels_csv=text)) == OWL
    assert marked(ag.Dataset(tmp_path / "labels.csv"), tmp_path) == OWL


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,end_ms,start_ms\nowl,1500,500"),
        ("a.lab", "0.5 1.5 owl"),
        ("a_annotations.tsv", "0,5\t1,5\towl"),
        ("a.json", '{"annotator": "x", "events": [{"onset": 0.5, "offset": 1.5, "label": "owl"}]}'),
        ("all.json", '{"a.wav": [{"start": 0.5, "end": 1.5, "label": "owl"}]}'),
    ],
)
def test_sidecars_have_their_columns_read_like_any_table(tmp_path, name, text):
    assert marked(made(tmp_path, "a.wav", {name: text})) == OWL


def test_a_path_is_no_label(tmp_path):
    text = "start_seconds,stop_seconds,source_file,duration\n0.5,0.75,/lab/a.wav,0.25\n1.5,2.0,/lab/a.wav,0.5"
    assert marked(made(tmp_path, "a.wav", a_csv=text)) == {"a.wav": [("event", 0.5, 0.75), ("event", 1.5, 2)]}


def test_label_studio(tmp_path):
    regions = [{"start": 0.5, "end": 1.5, "channel": 0, "labels": ["Dog"]}, {"start": 2, "end": 3, "labels": ["Cat"]}]
    cell, wanted = json.dumps(regions).replace('"', '""'), {"a.wav": [("Dog", 0.5, 1.5), ("Cat", 2, 3)], "b.wav": []}
    rows = f'1,/data/upload/1/0a1b2c3d-a.wav,1,"{cell}",9\n2,b.wav,2,,3\n,c.wav,3,,'
    text = f"annotation_id,audio,id,label,lead_time\n{rows}"
    assert marked(made(tmp_path / "csv", "a.wav", "b.wav", "c.wav", project_csv=text)) == wanted
    assert ag.read_dataset(tmp_path / "csv")[0].marks[0].channel is None
    tasks = [
        {"data": {"audio": "/data/upload/1/a.wav"}, "annotations": [{"result": [{"value": each} for each in regions]}]},
        {"data": {"audio": "/data/local-files/?d=x/b.wav"}, "annotations": [{"result": []}]},
        {"data": {"audio": "c.wav"}, "annotations": []},
    ]
    assert marked(made(tmp_path / "json", "a.wav", "b.wav", "c.wav", project_json=json.dumps(tasks))) == wanted
    tasks[0]["annotations"].append({"result": [{"value": regions[0]}]})
    with pytest.raises(ag.AudiographError, match="two annotations of .*a.wav` disagree"):
        ag.read_dataset(made(tmp_path / "json", project_json=json.dumps(tasks)))


def test_dcase_few_shot(tmp_path):
    made(
        tmp_path, "a.wav", a_csv="Audiofilename,Starttime,Endtime,FROG,OWL\na.wav,0.5,0.7,UNK,UNK\na.wav,2,2.5,NEG,POS"
    )
    assert marked(tmp_path) == {"a.wav": [("OWL", 2, 2.5)]}
    assert unknown(tmp_path) == [("FROG", 0.5, 0.7), ("OWL", 0.5, 0.7)]


def test_a_column_for_each_label(tmp_path):
    made(tmp_path, "a.wav", "b.wav", labels_csv="file,dog,cat\na.wav,1,1\nb.wav,0,0")
    assert labelled(tmp_path) == {"a.wav": ("cat", "dog"), "b.wav": ()}


def test_fsd50k(tmp_path):
    tables = {
        "FSD50K.ground_truth/dev.csv": 'fname,labels,mids,split\n11,"Bark,Dog","/m/a,/m/b",train\n12,Rain,/m/c,val',
        "FSD50K.ground_truth/eval.csv": "fname,labels,mids\n13,Rain,/m/c",
        "FSD50K.ground_truth/vocabulary.csv": "0,Bark,/m/a\n1,Dog,/m/b\n2,Rain,/m/c",
    }
    made(tmp_path, "FSD50K.dev_audio/11.wav", "FSD50K.dev_audio/12.wav", "FSD50K.eval_audio/13.wav", tables)
    found = [(clip.labels, clip.split) for clip in ag.read_dataset(tmp_path)]
    assert found == [(("Bark", "Dog"), "train"), (("Rain",), "validation"), (("Rain",), "test")]


def test_birdnet_results(tmp_path):
    header = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    tables = {f"{n}.BirdNET.results.csv": f"{header}0.0,3.0,Strix aluco,Tawny Owl,0.8,/site/{n}.wav" for n in "ab"}
    assert marked(made(tmp_path, "a.wav", "b.wav", tables)) == {f"{n}.wav": [("Tawny Owl", 0, 3)] for n in "ab"}


def test_birdnets_nocall_is_no_label(tmp_path):
    header = f"{RAVEN}\tCommon Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)"
    header += "\n1\tSpectrogram 1\t1\t0\t3\t0\t4000"
    rows = {"a": "Owl\towl1\t0.8", "b": "nocall\tnocall\t1.0"}
    tables = {f"{n}.BirdNET.selection.table.txt": f"{header}\t{row}\t/site/{n}.wav\t0" for n, row in rows.items()}
    assert marked(made(tmp_path, "a.wav", "b.wav", tables)) == {"a.wav": [("Owl", 0, 3)], "b.wav": []}


def test_birdnets_folders(tmp_path):
    wanted = {"-owl": (), "owl": ("owl",), "owl,frog": ("frog", "owl"), "Chicken, rooster": ("Chicken, rooster",)}
    wanted = {f"{folder}/1.wav": labels for folder, labels in wanted.items()}
    assert labelled(made(tmp_path, *wanted)) == wanted


def test_a_blank_raven_label_is_unknown_unless_all_are(tmp_path):
    def table(*labels):
        rows = (f"{n}\tSpectrogram 1\t{n}\t{n}\t{n}.5\t300\t900\t{label}" for n, label in enumerate(labels, 1))
        return "\n".join([f"{RAVEN}\tSpecies", *rows])

    made(tmp_path, "a.wav", "b.wav", {"a.Table.1.selections.txt": table("owl", "owl", "")})
    assert marked(tmp_path) == {"a.wav": [("owl", 1, 1.5), ("owl", 2, 2.5)]}
    assert [mark.channel for mark in ag.read_dataset(tmp_path)[0].marks] == [1, 2]
    assert unknown(tmp_path) == [("", 3, 3.5)]
    made(tmp_path, {"b.Table.1.selections.txt": table("")})
    assert unknown(tmp_path) == [("", 3, 3.5), ("", 1, 1.5)]
    assert marked(ag.Dataset(tmp_path, tables="b.*")) == {"b.wav": [("event", 1, 1.5)]}


def test_kaleidoscope(tmp_path):
    header = "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,DATE,TIME,AUTO ID*,MATCH RATIO,MANUAL ID"
    rows = ["east,a.wav,0,0.5,1,2024-05-01,05:30:00,EPTFUS,0.8,", "west,a.wav,1,0,2,2024-05-01,05:31:00,NoID,0,"]
    text = "\n".join([header, *(f"D:\\survey,{row}" for row in rows)])
    made(tmp_path, "east/a.wav", "west/a.wav", id_csv=text)
    assert labelled(tmp_path) == {"east/a.wav": ("east",), "west/a.wav": ("west",)}  # nobody has checked its ids
    named = ag.Dataset(tmp_path, tables="id.csv")
    assert marked(named) == {"east/a.wav": [("EPTFUS", 0.5, 1.5)], "west/a.wav": []}
    assert unknown(named) == [("", 0, 2)]
    made(tmp_path, id_csv=f"{text}MYOLUC")
    assert [clip.marks for clip in ag.read_dataset(tmp_path)] == [(), (ag.Mark("MYOLUC", 0, 2, channel=2),)]
    assert unknown(tmp_path) == [("", 0.5, 1.5)]


@pytest.mark.parametrize("format", ["long_textgrid", "short_textgrid"])
def test_textgrid(tmp_path, format):
    grid, path = textgrid.Textgrid(), made(tmp_path, "a.wav") / "a.TextGrid"
    grid.addTier(textgrid.IntervalTier("calls", [(0.5, 1.5, "owl")], 0, 3))
    grid.save(path, format, includeBlankSpaces=True)
    assert marked(tmp_path) == OWL
    grid.addTier(textgrid.PointTier("clicks", [(2, "tick")], 0, 3))
    grid.save(path, format, includeBlankSpaces=True)
    path.write_text(path.read_text(), "utf-16")
    with pytest.raises(ag.AudiographError, match="--label-column with any of: calls, clicks"):
        ag.read_dataset(tmp_path)
    assert marked(ag.Dataset(tmp_path, {"label": "clicks"})) == {"a.wav": [("tick", 2, 2)]}


@pytest.mark.parametrize("held", ["eval", "evaluation", "Test"])
def test_splits_come_from_folders(tmp_path, held):
    made(tmp_path, "train/dog/1.wav", "dev/dog/2.wav", f"{held}/cat/3.wav")
    wanted = {("dog", "train"), ("dog", "validation"), ("cat", "test")}
    assert {(*clip.labels, clip.split) for clip in ag.read_dataset(tmp_path)} == wanted
    made(tmp_path, metadata_csv=f"file_name,label\ntrain/dog/1.wav,dog\ndev/dog/2.wav,dog\n{held}/cat/3.wav,cat")
    for dataset in (tmp_path, tmp_path / "metadata.csv"):
        assert {(*clip.labels, clip.split) for clip in ag.read_dataset(dataset)} == wanted


def test_a_column_of_splits_may_have_any_name(tmp_path):
    made(tmp_path, "a.wav", "b.wav", labels_csv="file,kind,part\na.wav,dog,train\nb.wav,dog,eval")
    assert [(*clip.labels, clip.split) for clip in ag.read_dataset(tmp_path)] == [("dog", "train"), ("dog", "test")]


def test_a_duration_after_the_times_is_no_score(tmp_path):
    made(tmp_path, "x/a.wav", "y/b.wav", {"x/a.txt": "tier\t\t0.5\t1.5\t1.0\towl"})
    assert marked(tmp_path) == {"x/a.wav": OWL["a.wav"]}


def test_a_train_among_classes_is_a_class(tmp_path):
    made(
        tmp_path, "audio/fold1/train/1.wav", "audio/fold1/car/2.wav", "audio/fold2/car/3.wav", "audio/fold2/train/4.wav"
    )
    found = [(*clip.labels, clip.fold, clip.split) for clip in ag.read_dataset(tmp_path)]
    assert found == [("car", 1, None), ("train", 1, None), ("car", 2, None), ("train", 2, None)]


@pytest.mark.parametrize(
    "cell", ["['dog', 'big cat']", '[""dog"",""big cat""]', "['dog' 'big cat']", "dog, big\xa0cat"]
)
@pytest.mark.parametrize("column", ["labels", "label"])
def test_several_labels_in_a_cell(tmp_path, cell, column):
    rows = f'a.wav,"{cell}"\nb.wav,big\xa0cat\nc.wav,dog\xa0\nd.wav,NA\ne.wav,[]'
    made(tmp_path, *(f"{n}.wav" for n in "abcde"), labels_csv=f"file,{column}\n{rows}")
    assert list(labelled(tmp_path).values()) == [("big cat", "dog"), ("big cat",), ("dog",), (), ()]


def test_verdicts_are_obeyed(tmp_path):
    rows = (f"a.wav,owl,{n},{n}.5,0.9,{verdict}" for n, verdict in enumerate(["yes", "no", "", "frog"]))
    made(tmp_path, "a.wav", hits_csv="\n".join(["file,label,onset,offset,score,verdict", *rows]))
    assert marked(tmp_path) == {"a.wav": [("owl", 0, 0.5), ("frog", 3, 3.5)]}
    assert unknown(tmp_path) == [("owl", 2, 2.5)]
    row = ag.read_label_rows(tmp_path / "hits.csv")[1]
    assert (row.line, row.path.name, row.labels, row.onset, row.score, row.verdict) == (
        3,
        "a.wav",
        ("owl",),
        1,
        0.9,
        "no",
    )


def test_a_table_of_facts_adds_to_class_folders(tmp_path):
    made(tmp_path, "dog/1.wav", "cat/2.wav", info_csv="file,fold,speaker,site\n1.wav,3,x,north\n2.wav,4,y,south")
    assert [(*c.labels, c.fold, c.source) for c in ag.read_dataset(tmp_path)] == [("cat", 4, "y"), ("dog", 3, "x")]
