VENV := .venv/bin
# Programs that only the tests need may be put in .tools/bin.
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: setup demo test lint bench docs

setup: .venv/ready

.venv/ready: pyproject.toml plugins/example/pyproject.toml
	python3 -m venv .venv
	$(VENV)/pip install --quiet torch==2.13.0
	$(VENV)/pip install --quiet -e ".[dev]" -e plugins/example
	touch $@

demo: setup
	$(VENV)/audiograph run detect $(if $(AUDIO),"$(AUDIO)",--set audio.type=synth)

test: setup
	$(VENV)/pytest --quiet --numprocesses auto --maxprocesses 8

lint: setup
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy
	$(VENV)/lint-imports --no-logo

docs: setup
	$(VENV)/audiograph nodes --markdown > docs/nodes.md

# The peers get an environment of their own. torchaudio's compiled parts do not load beside a CPU-only torch.
.venv-bench/ready: pyproject.toml benchmarks/requirements.txt
	python3 -m venv .venv-bench
	.venv-bench/bin/pip install --quiet torch==2.13.0
	.venv-bench/bin/pip install --quiet -r benchmarks/requirements.txt -e ".[serve]"
	rm -f .venv-bench/lib/*/site-packages/torchaudio/lib/*.so
	touch $@

bench: .venv-bench/ready
	.venv-bench/bin/python benchmarks/run.py $(ONLY)
