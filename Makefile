PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/.installed
	@echo "A smoke run on model-written sample data. Its scores say nothing about SQuAD."
	$(BIN)/python train.py --model=sos --run_dir=runs/demo --epochs=12 --evaluations=4 \
		--train_file=sample/train.json --glove=sample/vectors.txt
	$(BIN)/python evaluate.py --run_dir=runs/demo --data_file=sample/dev.json
	@echo "Now the shipped reader, which was trained on SQuAD, answers a question."
	$(BIN)/python predict.py --question="Why was the crossing cancelled?" \
		--context="The ferry leaves Bergen at noon. On Friday the crossing was cancelled because of a storm."

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist=loadgroup -m "not slow"

test-all: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist=loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.installed: pyproject.toml $(wildcard requirements/*.txt)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
