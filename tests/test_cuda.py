import pytest
import torch

import audiograph as ag
import helpers
from audiograph.testing import assert_same, check_pipeline, probe_audio

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ["detect", "adaptive_transformer", "gabor_attention", "crnn", "sknet"])
def test_a_gpu_gives_what_the_cpu_gives(name):
    graph, audio = ag.load(name), probe_audio(32000)[None]
    wanted = graph(audio)
    assert_same("cuda", [graph.cuda()(audio)], wanted)
    check_pipeline(graph, compiled=False)


@pytest.mark.parametrize("setting", ["precision=float32", "precision=mixed", "capture=true"])
def test_training_on_a_gpu(cli, tiny, beeps, tmp_path, wav, offline, setting):
    done = cli("train", tiny, beeps, "--out", tmp_path / "m", "--device", "cuda", "--set", f"train.{setting}")
    assert done.returncode == 0 and "not captured" not in done.stderr
    helpers.assert_marks(offline(wav, tmp_path / "m"))
