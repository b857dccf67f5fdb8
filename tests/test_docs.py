"""The manual's examples, run in order, page by page. Blocks marked `text` need hardware or a network."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import audiograph as ag
import helpers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, cli, beeps, tmp_path, monkeypatch):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    shutil.copytree(beeps, "sounds")
    helpers.write(tmp_path / "recording.wav", helpers.scene())
    names = {}
    for included, language, code in BLOCK.findall(page.read_text()):
        if included:
            assert code == (ROOT / included).read_text()
        elif named := re.match(r"# (\S+\.(?:yaml|py))\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if words[:1] == ["audiograph"] and not {"|", ">"} & {*words}:
                    quick = ["--set", "train.steps=2", "--set", "train.batch=2"] * (
                        words[1] in ("train", "compare", "distill")
                    )
                    done = helpers.command(*words[1:], *quick) if "--plugin" in words else cli(*words[1:], *quick)
                    assert done.returncode == 0, (words, done.stderr)


def test_the_node_reference_is_current(cli):
    assert (ROOT / "docs" / "nodes.md").read_text() == cli("nodes", "--markdown").stdout, "run `make docs`"


def test_the_python_reference_is_current_and_describes_every_name():
    api = runpy.run_path(str(ROOT / "docs" / "api.py"))
    page = (ROOT / "docs" / "api.md").read_text()
    assert page == api["page"]() + "\n", "run `make docs`"
    assert [name for name in dir(ag) if f"### `ag.{name}`" not in page] == []
    described = [api["docstring"](each.home, api["definition"](each.home, each.name)) for each in api["public_names"]()]
    assert [each.title for each, text in zip(api["public_names"](), described, strict=True) if not text] == []
