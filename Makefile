PYTHON ?= python3
BIN := .venv/bin
REQUIREMENTS := pyproject.toml setup.py $(wildcard requirements/*.txt)
PYTEST := -m pytest -n 2 --dist=loadgroup

.PHONY: demo answering notebook test test-all test-colab test-answering test-without-tensorflow lint

demo: .venv/.installed-documents
	@echo "A smoke run on model-written sample data. Its scores say nothing about SQuAD."
	$(BIN)/python train.py --model=sos --run_dir=runs/demo --epochs=12 --evaluations=4 \
		--train_file=sample/train.json --glove=sample/vectors.txt >/dev/null
	$(BIN)/python evaluate.py --run_dir=runs/demo --data_file=sample/dev.json
	@echo "Now the shipped reader, which was trained on SQuAD, answers a question."
	$(BIN)/python predict.py --question="Why was the crossing cancelled?" \
		--context="The ferry leaves Bergen at noon. On Friday the crossing was cancelled because of a storm."
	@echo "And one about a folder of documents."
	$(BIN)/spanreader ask --documents=sample/documents --question="When is the rent due?"

answering: .venv-answering/.installed

notebook: .venv/.installed-notebook
	test -e runs/study.ipynb || $(BIN)/spanreader notebook --output=runs/study.ipynb
	$(BIN)/jupyter lab runs/study.ipynb

test: .venv/.installed-dev
	$(BIN)/python $(PYTEST) -m "not slow"

test-all: test-answering test-without-tensorflow test-colab .venv/.installed-dev
	$(BIN)/python $(PYTEST)

test-answering: .venv-answering/.installed
	.venv-answering/bin/python -I tests/answering_only.py

test-without-tensorflow: .venv-jax/.installed
	.venv-jax/bin/python train.py --model=baseline --hidden_size=8 --max_steps=2 --evaluations=1 \
		--train_file=sample/train.json --glove=sample/vectors.txt --run_dir=$$(mktemp -d)

test-colab: .venv-colab/.installed
	.venv-colab/bin/python -m pytest tests/test_colab_versions.py tests/test_promises.py \
		-k "colab or format_2_resumes or fast_reader"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# These two tools follow imports by folder, so they read the layout that an install has.
	rm -rf build/lint/spanreader && $(BIN)/python setup.py --quiet build --build-lib=build/lint
	cd build/lint && $(abspath $(BIN))/lint-imports --no-logo --config=../../pyproject.toml
	cd build/lint && $(abspath $(BIN))/mypy --config-file=../../pyproject.toml

.venv/.installed-%: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# pip cannot leave out a package's own dependencies one by one, so this takes two steps.
.venv-answering/.installed: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-answering
	.venv-answering/bin/pip install --quiet -r requirements/answering.txt
	.venv-answering/bin/pip install --quiet --no-deps --editable .
	touch $@

.venv-jax/.installed: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-jax
	.venv-jax/bin/pip install --quiet -r requirements/jax.txt
	touch $@

# As on Colab, its packages come first. Installing ours must then leave each of them in place.
.venv-colab/.installed: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-colab
	.venv-colab/bin/pip install --quiet -r requirements/colab.txt
	.venv-colab/bin/pip freeze > .venv-colab/before.txt
	.venv-colab/bin/pip install --quiet -r requirements.txt hypothesis pytest
	! .venv-colab/bin/pip freeze | grep -vxFf - .venv-colab/before.txt
	touch $@
