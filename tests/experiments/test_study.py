"""Studies that really train: side by side from outside the checkout, and in this process."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from spanreader import Reader, UserError, runtime, storage
from spanreader.__main__ import main
from spanreader.commands import notebook as notebook_command
from spanreader.commands import reproduce
from spanreader.commands import results as results_command
from spanreader.experiments.study import job
from spanreader.experiments.study.presenting import study_results
from spanreader.experiments.study.records import WITH_WORDS, WITHOUT_WORDS, load_records, read_spans
from spanreader.experiments.study.running import run_study
from spanreader.preprocessing.examples import read_examples
from spanreader.training.run_folder import RunFolder
from tests.experiments.test_experiments import assert_spans_give_the_scores
from tests.helpers import ROOT, SAMPLE

SHARED = """
train_file = "train.json"
data_file = "dev.json"
glove = "vectors.txt"
preset = "no_attention"
steps = 20
evaluations = 1
settings = { hidden_size = 7 }
"""
OUTSIDE = {"PYTHONPATH": str(ROOT)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "as_script", lambda threads: None)  # this process is set up
    return shutil.copytree(ROOT / "sample", tmp_path / "my study")


def test_a_study_goes_from_a_file_to_its_table_comparison_and_report(folder, monkeypatch, capsys):
    shutil.copy(ROOT / "examples/custom_attention.py", folder / "my_layers.py")
    (folder / "mine.toml").write_text(
        SHARED
        + """
        [broken]
        attention_class = "my_layers:Absent"
        [plain]
        seeds = [0, 1]
        grid = { learning_rate = [1e-6, 0.03] }
        [additive]
        like = "plain"
        attention_class = "my_layers:AdditiveAttention"
        """
    )
    started = start(folder.parent, "--experiments=my study/mine.toml", "--threads=2")
    output, errors = started.communicate(timeout=500)
    assert output.startswith("About ") and output.count(": validation F1") == 8, errors
    assert started.returncode == 1 and "Error: 1 of 9 failed: broken." in errors
    assert "Absent" in errors and "Traceback" not in errors and "Warning" not in errors
    assert_spans_give_the_scores(folder / "results/mine", read_examples(SAMPLE / "dev.json"))

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["spanreader", *arguments])
        assert main() == 0
        return capsys.readouterr().out

    monkeypatch.chdir(folder)
    again = command("reproduce", "--experiments=mine.toml", "plain", "additive")
    assert again.startswith("All are recorded")
    table = command("results", "--experiments=mine.toml", "--table=chosen", "--output_dir=paper")
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    assert [(row[0], row[2].count("±"), row[-1]) for row in rows] == [
        (name, 2, "learning_rate 0.03") for name in ("plain", "additive")
    ]
    written = {file.name for file in (folder / "paper").iterdir()}
    assert written >= {"chosen.tex", "runs.csv", "sweep-learning_rate.png", "f1-by-question.png"}

    sides = [f"results/mine/{name}-learning_rate=0.03-seed=*" for name in ("plain", "additive")]
    flags = ["--data_file=dev.json", "--json", "--report=errors.html"]
    comparison = json.loads(command("compare", *sides, *flags))
    plain, additive = (float(row[2].split()[0]) for row in rows)
    assert comparison["f1_difference"] == pytest.approx(additive - plain, abs=0.1)
    assert "additive-learning_rate=0.03-seed=1" in (folder / "errors.html").read_text()


def start(cwd, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "spanreader", "reproduce", *arguments],
        cwd=cwd,
        env=os.environ | OUTSIDE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_stages_built_vectors_ensembles_and_changed_declarations(folder, monkeypatch, capsys):
    text = SHARED + (
        '[both]\nmembers = ["one", "two"]\nweighted = true\n'
        '[one]\nrow = "no_attention"\n'
        '[two]\ninit_from = "one"\nteacher = "one"\nvectors = "built"\nseed = 1\nminutes = 0.01\n'
    )
    built_with = []

    def built_vectors(glove, train_file, cache_dir, size, more=()):
        built_with.append([file.name for file in more])
        return glove

    def run(text, *arguments):
        (folder / "mine.toml").write_text(text)
        reproduce.main([f"--experiments={folder}/mine.toml", "--jobs=1", *arguments])
        return "".join(capsys.readouterr())

    monkeypatch.setattr(job, "built_vectors", built_vectors)
    assert " for: one, two, both.\n" in run(text)
    records, dev = load_records(folder / "results/mine"), read_examples(SAMPLE / "dev.json")
    assert_spans_give_the_scores(folder / "results/mine", dev)
    assert built_with == [[], ["dev.json"]] and WITHOUT_WORDS in records["two"]["scores"]
    assert WITH_WORDS in records["one"]["scores"] and records["two"]["data"]["teacher"]
    starts_at = records["two"]["history"][0]["validation_f1"]
    assert starts_at == pytest.approx(records["one"]["history"][-1]["validation_f1"])
    runs = [folder / "runs/mine" / name for name in ("one", "two")]
    ensemble = Reader.load(*runs, weights=records["both"]["weights"])
    rankings = ensemble.answer_batch([(x.question, x.passage) for x in dev], top_k=10)
    for span, ranking in zip(read_spans(folder / "results/mine/both"), rankings, strict=True):
        # A record keeps four digits of each probability, so near ties may fall either way.
        assert span in [[x.start, x.end] for x in ranking if x.score > 0.998 * ranking[0].score]

    assert run(text).startswith("All are recorded")
    assert " for: both.\n" in run(text.replace("true", "false"), "--dry_run")
    assert " for: two, both.\n" in run(text.replace("0.01", "1"), "--dry_run")
    assert "begun with another hidden_size: one, two." in run(text.replace("= 7", "= 8"))
    assert "begun with another vectors: two." in run(text.replace('"built"', '"glove"'))
    with (folder / "train.json").open("a") as file:
        file.write("\n")
    assert "begun with another train_file: one, two." in run(text)
    assert results_command.main([f"--results_dir={folder}/results/mine"]) == 0
    assert [x.split()[1] for x in capsys.readouterr().out.splitlines()[2:]] == list(records)


def test_a_records_cores_are_those_that_trained_and_not_those_that_scored(folder):
    def cores(threads, results, steps):
        study = folder / "mine.toml"
        study.write_text(f"{SHARED}[one]\nsteps = {steps}")
        run_study(study, threads=threads, jobs=1, results_dir=folder / results)
        return load_records(folder / results)["one"]["cores"]

    assert [cores(1, "first", 2), cores(2, "rescored", 2), cores(2, "longer", 3)] == [1, 1, 2]


@pytest.mark.slow
def test_a_killed_study_resumes_and_a_dying_worker_fails_only_its_run(folder):
    (folder / "dying.py").write_text("import os\nos._exit(9)")
    study, dying = folder / "mine.toml", 'attention_class = "dying:Layer"'
    study.write_text(f"{SHARED}[long]\nsteps = 1000\nevaluations = 5\n[dies]\n{dying}")
    run = RunFolder(folder / "runs/mine/long")
    started = start(folder, "--experiments=mine.toml", "--jobs=2")
    while not (run.path / "checkpoint.npz").exists():
        assert started.poll() is None
        time.sleep(0.05)
    started.kill()
    started.communicate(timeout=60)  # returns once the workers, which share its pipes, have ended
    assert storage.read_json(run.history_file)[-1]["step"] < 1000

    study.write_text(f'{study.read_text()}\n[next]\ninit_from = "dies"')
    with pytest.raises(UserError, match="2 of 3 failed: dies, next"):
        run_study(study, jobs=2)
    assert "Resuming at step" in (run.path / "log.txt").read_text()
    assert [row[0] for row in study_results(experiments=study).table()[1:]] == ["long"]


def test_the_notebook_is_copied_but_never_over_a_file(tmp_path):
    output = tmp_path / "study.ipynb"
    assert notebook_command.main([f"--output={output}"]) == 0
    assert output.read_bytes() == (ROOT / "experiments/results.ipynb").read_bytes()
    output.write_text("mine")
    assert notebook_command.main([f"--output={output}"]) == 1
    assert output.read_text() == "mine"
