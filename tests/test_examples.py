"""The example, the notebook and the README's demo."""

import ast
import doctest
import json
import re
import runpy
import shlex

import nbclient
import nbformat
import pytest

from tests.helpers import ROOT, SAMPLE
from tests.processes import succeed


@pytest.mark.parametrize("name", ["custom_attention", "qanet"])
def test_an_example_trains_saves_and_loads_its_own_parts(name, capsys):
    runpy.run_path(str(file := ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert ast.literal_eval(capsys.readouterr().out)["f1"] > 80
    assert len(file.read_text().splitlines()) < 100


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_figures(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "experiments" / "results.ipynb", as_version=4)
    (study,) = (cell for cell in notebook.cells if cell.source.startswith("%%writefile"))
    small = f'train_file = "{SAMPLE}/train.json"\ndata_file = "{SAMPLE}/dev.json"\nsteps = 3'
    study.source = study.source.replace("steps = 300\nseeds = [0, 1]", small)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("image/png" in each for each in shown) == 4
    assert shown[-3]["text/markdown"].count("against small") == 2
    assert "Koechlin" in str(notebook.cells[3].outputs)


def test_the_demo_learns_its_sample_and_answers_a_question(tmp_path):
    recipe = (ROOT / "Makefile").read_text().replace("\\\n", "").replace(">/dev/null", "")
    recipe = recipe.replace("runs/demo", str(tmp_path)).replace("=sample/", f"={SAMPLE}/")
    commands = re.findall(
        r"/(?:python |spanreader )(\w+)(?:\.py)? (.*)", recipe.split("answering:")[0]
    )
    outputs = {script: succeed(script, *shlex.split(flags)).stdout for script, flags in commands}
    assert json.loads(outputs["evaluate"])["f1"] > 90
    assert outputs["predict"].endswith("storm\n")
    assert "first working day" in outputs["ask"].splitlines()[0]


def test_the_readmes_python_gives_its_output():
    assert doctest.testfile(str(ROOT / "README.md"), module_relative=False) == (0, 5)


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
