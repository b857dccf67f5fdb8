import logging
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import audiograph as ag
import helpers
import pages

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
torch.set_num_threads(1)  # the test workers share the cores

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all the workers of a run."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def beeps(tmp_path_factory):
    return helpers.write_beeps(tmp_path_factory.mktemp("beeps"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "tiny.yaml"
    path.write_text(helpers.TINY)
    return path


@pytest.fixture(scope="session")
def model(tiny, beeps, tmp_path_factory):
    """A detector of high and low beeps."""
    folder = tmp_path_factory.mktemp("model")
    ag.train(tiny, beeps, folder, fold=1)
    return folder


@pytest.fixture(scope="session")
def exported(model, tmp_path_factory):
    """That detector as one file, which starts without torch."""
    path = tmp_path_factory.mktemp("exported") / "beeps.onnx"
    ag.export(ag.load(model), path)
    return path


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with pages.Browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """An empty tab. Scripts must raise no error in it."""
    browser.reset()
    yield browser
    assert [each for each in browser.get_log("browser") if each["source"] != "network"] == []


@pytest.fixture
def wav(tmp_path):
    return helpers.write(tmp_path / "scene.wav", helpers.scene())


@pytest.fixture
def offline(cli, model):
    """The events that `run` gives on a file."""
    return lambda path, pipeline=model: helpers.events_in(cli("run", pipeline, path, "--format", "jsonl").stdout)


@pytest.fixture(scope="session", autouse=True)
def own_cache(shared_folder):
    os.environ["AUDIOGRAPH_CACHE"] = str(shared_folder / "cache")
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the public recordings in ../shared/data")
    return DATA


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command line in this process, which saves importing torch each time."""
    from audiograph.cli import main

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["audiograph", *map(str, arguments)])
        with warnings.catch_warnings(action="always", category=ag.BadSamplesWarning), pytest.raises(SystemExit) as done:
            main()
        logging.getLogger("audiograph").handlers = []
        return subprocess.CompletedProcess(arguments, done.value.code, *capfd.readouterr())

    return run
