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


def test_training_on_a_gpu(cli, tiny, beeps, tmp_path, wav, offline):
    assert cli("train", tiny, beeps, "--out", tmp_path / "m", "--device", "cuda").returncode == 0
    helpers.assert_marks(offline(wav, tmp_path / "m"))
