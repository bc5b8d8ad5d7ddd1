"""Studies that really train: side by side from outside the checkout, and in this process."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from spanreader import Reader, UserError, compare_systems, evaluate_reader, runtime, storage
from spanreader.__main__ import main
from spanreader.experiments.presenting import study_results
from spanreader.experiments.study import job, running
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import set_results_aside
from spanreader.experiments.study.records import (
    WITH_WORDS,
    WITHOUT_WORDS,
    load_records,
    read_answers,
)
from spanreader.experiments.study.running import run_study
from spanreader.preprocessing.examples import read_examples
from spanreader.training.run_folder import RunFolder
from tests.experiments.helpers import assert_spans_give_the_scores, cells
from tests.helpers import ROOT, SAMPLE, snapshot, write_flat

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
        settings = { learning_rate = 0.03 }
        attention_class = "my_layers:AdditiveAttention"
        """
    )
    started = start(folder.parent, "--experiments=my study/mine.toml", "--threads=2")
    output, errors = started.communicate(timeout=500)
    assert output.startswith("About ") and output.count(" F1 ") == 6, errors
    assert started.returncode == 1 and "Error: 1 of 7 failed: broken." in errors
    assert "Absent" in errors and "Traceback" not in errors and "Warning" not in errors
    assert_spans_give_the_scores(folder / "results/mine", read_examples(SAMPLE / "dev.json"))

    def command(*arguments):
        assert main(list(arguments)) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(folder)
    again = command("reproduce", "--experiments=mine.toml", "plain", "additive")
    assert again.startswith("All are recorded")
    table = command("results", "--experiments=mine.toml", "--table=chosen", "--output_dir=paper")
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    assert [(row[0], row[2].count("±")) for row in rows] == [("plain", 2), ("additive", 2)]
    assert rows[0][-1] == "learning_rate 0.03"
    written = {file.name for file in (folder / "paper").iterdir()}
    assert written >= {"chosen.tex", "runs.csv", "sweep-learning_rate.png", "f1-by-question.png"}

    sides = ["results/mine/plain-learning_rate=0.03-seed=*", "results/mine/additive-seed=*"]
    flags = ["--data_file=dev.json", "--json", "--report=errors.html"]
    comparison = json.loads(command("compare", *sides, *flags))
    plain, additive = (float(row[2].split()[0]) for row in rows)
    assert comparison["f1_difference"] == pytest.approx(additive - plain, abs=0.1)
    interval = "{:+z.1f} to {:+z.1f}".format(*comparison["f1_interval"])
    assert rows[1][4:6] == [f"{comparison['f1_difference']:+z.1f} against plain", interval]
    assert "additive-seed=1" in (folder / "errors.html").read_text()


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
        main(["reproduce", f"--experiments={folder}/mine.toml", "--jobs=1", *arguments])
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
    answers = read_answers(folder / "results/mine/both", [x.passage for x in dev])
    for span, ranking in zip(([x.start, x.end] for x in answers), rankings, strict=True):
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
    assert main(["results", f"--results_dir={folder}/results/mine"]) == 0
    assert [x.split()[1] for x in capsys.readouterr().out.splitlines()[2:]] == list(records)


def test_readers_and_predictions_stand_in_one_table_with_paired_tests(folder):
    rows = [(f"Tree {n} is an oak. It is not an elm.", "What is it?", "oak") for n in range(40)]
    write_flat(folder / "dev.jsonl", rows)
    for name, right in (("weak", 10), ("strong", 30)):
        answers = {f"q{n}": "an oak" if n < right else "a birch" for n in range(39)}
        storage.write_json(folder / f"{name}.json", answers)
    (study := folder / "mine.toml").write_text(
        SHARED.replace("dev.json", "dev.jsonl")
        + 'seeds = [0, 1]\n[weak]\npredictions = "weak.json"\n'
        + '[strong]\npredictions = "strong.json"\n[ours]\nreader = "shipped"'
    )
    run_study(study, jobs=1)
    columns = ["Dev F1 / EM", "95% interval of F1", "F1 difference", "Its 95% interval", "p"]
    weak, strong, ours = cells(study_results(experiments=study).table(), *columns)
    test = compare_systems(*(folder / x for x in ("weak.json", "results/mine/strong", "dev.jsonl")))
    assert weak == ["25.0 / 25.0", "{:.1f} to {:.1f}".format(*test["a"]["f1_interval"]), "", "", ""]
    interval = "{:+.1f} to {:+.1f}".format(*test["f1_interval"])
    assert strong[2:] == ["+50.0 against weak", interval, "0.001"]
    assert ours[0].startswith(f"{evaluate_reader(Reader.load(), folder / 'dev.jsonl')['f1']:.1f} /")

    storage.write_json(folder / "strong.json", {"q0": "oak"})
    assert cells(study_results(experiments=study).table(), "Run") == [["weak"], ["ours"]]
    run_study(study, jobs=1)
    assert cells(study_results(experiments=study).table(), "Dev F1 / EM")[1] == ["2.5 / 2.5"]


@pytest.mark.parametrize("named_in_the_study", [True, False])
def test_scores_on_a_test_file_leave_those_on_dev_alone(folder, named_in_the_study):
    write_flat(test := folder / "test.jsonl", [("It is an oak.", "What is it?", "oak")])
    dev = 'data_file = "dev.json"\n' * named_in_the_study
    (study := folder / "mine.toml").write_text(f'{dev}[ours]\nreader = "shipped"')
    run_study(study, data_file=folder / "dev.json")
    before = snapshot(folder / "results/mine/ours")
    run_study(study, data_file=test)
    assert before and snapshot(folder / "results/mine/ours") == before
    (apart,) = study_results(experiments=study, data_file=test).seeds["ours"]
    assert storage.read_json(f"{apart}/run.json")["scores"]["dev"]["search"]["questions"] == 1


def test_the_projects_records_are_safe_from_a_test_file():
    study = Study()
    assert set_results_aside(study, SAMPLE / "dev.json") and not study.results_dir.exists()


def test_a_gpu_gets_one_job_at_a_time(folder, monkeypatch):
    (folder / "mine.toml").write_text(f"{SHARED}[one]")
    study = Study(folder / "mine.toml")
    monkeypatch.setattr(running, "gpus_in_use", lambda: ["H100"])
    assert [running._share_cores(study, 9, 8, jobs) for jobs in (None, 4)] == [(1, 8), (4, 2)]


def test_old_weights_are_never_scored_through_an_edited_layer(folder):
    layer = shutil.copy(ROOT / "examples/custom_attention.py", folder / "edited_layers.py")
    study = folder / "mine.toml"
    study.write_text(
        f'{SHARED}[one]\nsteps = 1\nattention_class = "edited_layers:AdditiveAttention"'
    )
    run_study(study)
    assert "tanh" in layer.read_text()
    layer.write_text(layer.read_text().replace("tanh", "relu"))
    with pytest.raises(UserError, match="holds no records"):
        study_results(experiments=study)
    with pytest.raises(UserError, match="begun with another attention_class: one"):
        run_study(study, results_dir=folder / "afresh")


@pytest.mark.parametrize("source", ["train_file", "init_from", "columns", "data_file"])
def test_a_record_is_neither_current_nor_replaced_once_a_source_differs(folder, source):
    readers, study = ROOT / "tests/released/format-1/readers", folder / "mine.toml"
    shutil.copy(readers / "baseline.npz", folder / "start.npz")
    text = 'train_file = "train.json"\ndata_file = "dev.json"\n[one]\ninit_from = "start.npz"\n'
    study.write_text(text := text + 'glove = "vectors.txt"\nsteps = 1\nevaluations = 1\n')
    run_study(study)
    record = snapshot(folder / "results/mine/one")
    if source == "data_file":
        run_study(study, data_file=folder / "train.json")
        assert snapshot(folder / "results/mine/one") == record
        return
    if source == "columns":
        study.write_text(text + 'columns = { passage = "context" }')
    elif source == "init_from":
        shutil.copy(folder / "runs/mine/one/reader.npz", folder / "start.npz")
    else:
        shutil.copy(folder / "dev.json", folder / "train.json")
    with pytest.raises(UserError, match="holds no records"):
        study_results(experiments=study)
    with pytest.raises(UserError, match=f"begun with another {source}"):
        run_study(study)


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
    assert main(["notebook", f"--output={output}"]) == 0
    assert output.read_bytes() == (ROOT / "experiments/results.ipynb").read_bytes()
    output.write_text("mine")
    assert main(["notebook", f"--output={output}"]) == 1
    assert output.read_text() == "mine"
