import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
torch.set_num_threads(1)  # the test workers share the cores

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["AUDIOGRAPH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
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
        with pytest.raises(SystemExit) as done:
            main()
        return subprocess.CompletedProcess(arguments, done.value.code, *capfd.readouterr())

    return run
