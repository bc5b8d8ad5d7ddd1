"""What was released keeps working: `tests/released/` holds stored files and the interface.

Add to that folder, and never rewrite what is in it.
"""

import importlib
import inspect
import json
import shutil

import numpy as np
import pytest

import spanreader
from spanreader import Reader, layers, load_history, preset, storage, train_reader
from spanreader.__main__ import COMMANDS
from spanreader.models.presets import PRESETS
from tests.helpers import ROOT, assert_close, checkpoint

RELEASED = ROOT / "tests/released"
FORMAT_1 = RELEASED / "format-1"
EXPECTED = storage.read_json(FORMAT_1 / "expected.json")


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_reader_of_format_1_gives_its_old_answers(name):
    found = Reader.load(FORMAT_1 / name).answers(EXPECTED["question"], EXPECTED["passage"], 3)
    assert_close([[x.start, x.end, x.score] for x in found], EXPECTED["answers"][name])


FORMAT_2 = RELEASED / "format-2"
LATER_ANSWERS = {
    f"{folder}/{name}": answers
    for folder in ("format-2", "format-3-readers")
    for name, answers in storage.read_json(RELEASED / folder / "expected.json").items()
}


@pytest.mark.parametrize("name", LATER_ANSWERS)
def test_a_reader_of_a_later_format_gives_its_old_answers(name):
    found = Reader.load(RELEASED / name).answers(EXPECTED["question"], EXPECTED["passage"], 3)
    numbers = [[x.start, x.end, x.score, x.confidence, x.logit] for x in found]
    tolerance = 0.02 if name.endswith("int8.onnx") else 1e-4  # int8 products vary by CPU
    assert_close(numbers, LATER_ANSWERS[name], tolerance)


def test_a_run_of_format_1_shows_its_history():
    assert [row["step"] for row in load_history(FORMAT_1 / "run")] == [30, 60]
    assert spanreader.study_results(FORMAT_1 / "run").table()[1][1] == EXPECTED["validation"]
    assert len(spanreader.plot_curves(FORMAT_1 / "run").axes[0].lines) == 2


def test_a_run_of_format_1_resumes_with_its_optimizer(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    files = dict(train_file=FORMAT_1 / "train.json", glove=FORMAT_1 / "vectors.txt")
    config = preset("sos", **EXPECTED["settings"])
    history = train_reader(config, run, **files, max_steps=63, evaluations=1)
    assert history[:-1] == load_history(FORMAT_1 / "run")
    _, arrays = checkpoint(run)
    with np.load(FORMAT_1 / "three-steps-later.npz") as expected:
        for name in expected:
            assert_close(arrays[name], expected[name])


@pytest.mark.parametrize("name", ["dcn", "tuned-from-shipped"])
def test_a_run_of_format_1_outlives_its_preset_and_its_shipped_reader(tmp_path, name):
    run = shutil.copytree(RELEASED / "format-1-runs" / name, tmp_path / "run")
    options = dict(train_file=FORMAT_1 / "train.json", max_steps=6, evaluations=1)
    if name == "dcn":
        config = preset("dcn", hidden_size=6, maxout_pool=2, batch_size=4, dropout=0.0)
        train_reader(config, run, glove=FORMAT_1 / "vectors.txt", **options)
    else:
        train_reader(spanreader.fine_tuning_config("shipped"), run, init_from="shipped", **options)
    _, arrays = checkpoint(run)
    with np.load(RELEASED / "format-1-runs" / f"{name}-two-steps-later.npz") as expected:
        for key in expected:
            assert_close(arrays[key], expected[key])


def test_a_run_of_format_2_resumes_with_the_same_negatives_and_varied_text(tmp_path):
    run = shutil.copytree(FORMAT_2 / "run", tmp_path / "run")
    files = dict(train_file=FORMAT_1 / "train.json", glove=FORMAT_1 / "vectors.txt")
    train_reader(preset("baseline"), run, **files, max_steps=62, evaluations=1)
    _, arrays = checkpoint(run)
    with np.load(FORMAT_2 / "two-steps-later.npz") as expected:
        for key in expected:
            assert_close(arrays[key], expected[key])


def public_callables():
    for package in (spanreader, layers):
        for name in set(package.__all__) - {"Tensor", "UserError"}:
            yield name, getattr(package, name)
    for name in vars(Reader):
        if not name.startswith("_") and callable(getattr(Reader, name)):
            yield f"Reader.{name}", getattr(Reader, name)


def interface():
    """The arguments of each callable, the flags of each command, and the presets."""
    found = {"presets": list(PRESETS)}
    for name, thing in sorted(public_callables()):
        if name != "Reader":  # made by `Reader.load` alone
            found[name] = [
                x.name if x.kind == x.KEYWORD_ONLY or name == "Config" else f"{place}:{x.name}"
                for place, x in enumerate(inspect.signature(thing).parameters.values())
                if x.kind != x.VAR_KEYWORD
            ]
    for name in COMMANDS:
        module = importlib.import_module(f"spanreader.commands.{name.replace('-', '_')}")
        command = module.define_flags()
        found[f"spanreader {name}"] = sorted(command.flags)
    return found


def test_no_released_name_argument_or_flag_is_gone():
    present = interface()
    for name, parts in json.loads((RELEASED / "interface.json").read_text()).items():
        assert set(parts.split()) <= set(present[name]), name


def test_the_reference_page_has_every_public_name():
    page = (ROOT / "docs/python.md").read_text()
    names = [name.removeprefix("Reader.") for name, _ in public_callables()]
    assert [name for name in names if f"`{name}" not in page and f".{name}(" not in page] == []
