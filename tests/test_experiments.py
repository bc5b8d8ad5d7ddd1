"""Records, tables, `reproduce` and the benchmark."""

import copy
import dataclasses
import json
import shutil

import numpy as np
import pytest

from spanreader import UserError
from spanreader.experiments import ablations, recording, reproduce, tables
from spanreader.experiments.declared import (
    Ensemble,
    Experiment,
    declared_experiments,
    declared_runs,
)
from spanreader.experiments.figures import record_figures
from spanreader.experiments.formats import FORMATS, comma_separated, latex, markdown
from spanreader.experiments.intervals import breakdowns, scores_with_intervals
from spanreader.experiments.published import KING, PUBLISHED
from spanreader.experiments.records import RESULTS, load_records, read_spans
from spanreader.inference.evaluation import score_texts
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.training.run_folder import RunFolder
from spanreader.training.schedule import Budget
from tests.helpers import ROOT, SAMPLE, tiny
from tests.processes import python


def rescored(folder, examples):
    spans = zip(examples, read_spans(folder), strict=True)
    return score_texts(examples, [x.passage[start:end] or None for x, (start, end) in spans])


def assert_spans_give_the_scores(results_dir, examples):
    records = load_records(results_dir)
    assert records
    for name, record in records.items():
        scores = record["scores"]["dev"][record["main"]]
        expected = {key: pytest.approx(scores[key]) for key in ("exact_match", "f1")}
        assert rescored(results_dir / name, examples) == expected


def test_the_committed_spans_give_the_committed_scores(real_data):
    assert_spans_give_the_scores(RESULTS, read_examples(real_data / "squad/dev-v1.1.json"))


def test_every_committed_record_is_of_its_present_declaration():
    records = load_records()
    assert reproduce.remaining(list(records), declared_experiments(), records) == []


def test_the_first_reports_presets_share_their_budget():
    declared = declared_experiments()
    assert PUBLISHED.keys() <= declared.keys()
    configs = [(declared[name].budget, declared[name].config) for name in KING]
    assert len({(budget, c.batch_size, c.schedule, c.learning_rate) for budget, c in configs}) == 1


def test_the_docs_tables_are_current():
    for name, table in tables.record_tables(load_records()).items():
        for suffix, render in FORMATS.items():
            assert (ROOT / f"docs/results/{name}.{suffix}").read_text() == render(table)
    assert (ROOT / "docs/results/headline.md").read_text() in (ROOT / "README.md").read_text()


def test_results_writes_everything_without_tensorflow(tmp_path):
    code = "import sys; sys.modules['tensorflow'] = None; import spanreader.__main__ as m; m.main()"
    assert (
        "| sos | 53.1 / 39.4 |" in python("-c", code, "results", f"--output_dir={tmp_path}").stdout
    )
    assert {x.name for x in tmp_path.iterdir()} == {
        x.name for x in (ROOT / "docs/results").iterdir()
    }


def test_intervals_resample_passages_not_questions():
    examples = [Example("", "Who?", f"passage {n // 50}", answers=("oak",)) for n in range(5000)]
    by_passage = scores_with_intervals(examples, ["oak" * (n // 50 % 2) for n in range(5000)])
    assert by_passage["f1"] == 50
    assert by_passage["f1_interval"] == pytest.approx([50 - 9.8, 50 + 9.8], abs=1.1)
    within = scores_with_intervals(examples, ["oak" * (n % 2) for n in range(5000)])
    assert within["f1_interval"] == [50, 50]


def test_breakdowns():
    examples = [
        Example("", "To whom, and why?", "", answers=("oak", "elm")),
        Example("", "Name it.", "", answers=("b c d e f g",)),
    ]
    found = breakdowns(examples, ["elm", "b c"])
    assert found["first_reference"]["f1"] == 25
    assert {k: v["f1"] for k, v in found["by_question_word"].items()} == {"who": 100, "other": 50}
    assert {k: v["f1"] for k, v in found["by_answer_length"].items()} == {"1": 100, "6-9": 50}


def test_names_stay_text_in_every_format():
    table = [["Run"], ["=a|<b>*c*\n_d_ e_f"], [r"[1]\input{x}&50%_$#~^"]]
    assert markdown(table).splitlines()[2] == r"| =a\|\<b\>\*c\* \_d\_ e_f |"
    assert comma_separated(table).startswith("Run\n\"'=a")
    assert latex(table).splitlines()[5] == (
        r"{[}1{]}\textbackslash{}input\{x\}\&50\%\_\$\#\textasciitilde{}\textasciicircum{} \\"
    )


def test_an_ablation_stands_beside_its_claim_and_in_no_other_table():
    records = {name: load_records()["sos"] for name in (*ablations.SEEDS, "sos_unstacked")}
    for name, f1 in zip(records, (60, 61.5, 59.75, 58), strict=True):
        records[name] = copy.deepcopy(records[name])
        records[name]["scores"]["dev"]["argmax"] |= {"f1": f1, "exact_match": 50}
    records["sos_unstacked"]["config"] |= {"question_feeds_passage": False, "cell": "gru"}
    del records["sos"]["config"]["word_features"]  # as if it were older than that setting
    made = tables.record_tables(records)
    assert made.pop("ablations")[1:] == [
        [
            "sos_unstacked",
            "--cell=gru --noquestion_feeds_passage",
            "The stacking is its contribution",
            *["58.0 / 50.0", "-2.0", "+0.0", "1.8", "Holds"],
        ]
    ]
    assert "sos_unstacked" not in [row[0] for table in made.values() for row in table]
    *_, by_argmax, by_search = record_figures(records)["ablations"].axes[0].lines
    assert [*by_argmax.get_xdata(), *by_search.get_xdata()] == [-2, 0]


@pytest.mark.parametrize(
    ("predicts", "expected"),
    [
        ("loss", ["Holds", "Within noise", "Does not hold"]),
        ("no gain", ["Holds", "Holds", "Does not hold"]),
        ("difference", ["Holds", "Within noise", "Holds"]),
        (None, ["A loss", "Within noise", "A gain"]),
    ],
)
def test_verdicts(predicts, expected):
    assert [ablations.verdict(predicts, gain, 2.0) for gain in (-2.1, 1.9, 2.1)] == expected
    assert [ablations.verdict(predicts, gain, 0.2) for gain in (-1.1, -0.9, 1.1)] == expected


def test_every_ablation_has_a_claim_and_the_budget_of_its_base():
    declared = declared_experiments()
    for run in declared_runs():
        if run.against and not run.trial:
            assert run.claim and run.predicts in ("loss", "no gain", "difference", None)
            assert run.budget == declared[run.against].budget
            assert run.config != declared[run.against].config


def test_run_folders_compare_by_the_settings_that_differ(trained, tmp_path):
    other = shutil.copytree(trained, tmp_path / "other")
    settings = json.loads((other / "config.json").read_text())
    settings["config"]["dropout"] = 0.4
    (other / "config.json").write_text(json.dumps(settings))
    header, *rows = tables.compare_runs([trained, other])
    assert [row[5:] for row in (header, *rows)] == [["dropout"], ["0.1"], ["0.4"]]


def test_reproduce_records_skips_and_notices_a_new_declaration(tmp_path, monkeypatch, capsys):
    config = tiny("no_attention", glove_size=16, learning_rate=0.02)
    ours = config.replace(preset="fast_reader")
    declared = {
        "one": Experiment("one", config, Budget(max_steps=30), 2, evaluations=1),
        "two": Experiment("two", config.replace(seed=1), Budget(max_steps=30), 3, evaluations=1),
        "both": Ensemble("both", ["one", "two"]),
    }
    monkeypatch.setattr(reproduce, "declared_experiments", lambda: declared)
    monkeypatch.setattr(reproduce.runtime, "start_tensorflow", lambda threads: None)
    vectors = shutil.copy(SAMPLE / "vectors.txt", tmp_path / "sample.16d.txt")

    def run(*arguments):
        command = reproduce.define_flags()
        files = [f"--train_file={SAMPLE}/train.json", f"--data_file={SAMPLE}/dev.json"]
        folders = [f"--results_dir={tmp_path}/results", f"--runs_dir={tmp_path}/runs"]
        command.names = command.flags(["", *files, *folders, f"--glove={vectors}", *arguments])[1:]
        reproduce.reproduce(command)
        return capsys.readouterr().out

    assert run("both").startswith("About 5 minutes on one core for: one, two, both.")
    assert_spans_give_the_scores(tmp_path / "results", read_examples(SAMPLE / "dev.json"))
    assert run().startswith("All are recorded")
    declared["both"] = dataclasses.replace(declared["both"], weighted=True)
    assert run().startswith("About 0 minutes on one core for: both.")
    assert max(load_records(tmp_path / "results")["both"]["weights"]) == 1
    assert run().startswith("All are recorded")
    declared["two"] = dataclasses.replace(declared["two"], budget=Budget(max_steps=90))
    assert run("--dry_run").startswith("About 2 minutes on one core for: two, both.")
    declared["timed"] = Experiment("timed", ours, Budget(max_minutes=0.02), 1, evaluations=1)
    run("timed")
    assert load_records(tmp_path / "results")["timed"]["main"] == "search"
    assert_spans_give_the_scores(tmp_path / "results", read_examples(SAMPLE / "dev.json"))
    assert run("timed").startswith("All are recorded")
    declared["timed"] = dataclasses.replace(declared["timed"], budget=Budget(max_minutes=1))
    assert run("timed", "--dry_run").startswith("About")
    with pytest.raises(UserError, match="needs 16d vectors"):
        run("--glove=glove.6B.100d.txt")


@pytest.mark.slow
def test_the_benchmark_times_every_path_and_counts_the_arithmetic(tmp_path):
    files = [f"--train_file={SAMPLE}/train.json", f"--glove={SAMPLE}/vectors.txt"]
    options = ["--rounds=2", "--batches=1", f"--output={tmp_path}/speed.json"]
    output = python("-m", "spanreader", "benchmark", "no_attention", *files, *options).stdout
    assert "| no_attention | ours |" in output
    measured = json.loads((tmp_path / "speed.json").read_text())["presets"]["no_attention"]
    for name in ("ours", "stock Keras"):
        assert [len(measured["contenders"][name][task]) for task in ("train", "answer")] == [2, 2]


def test_the_peers_rounds_score_every_question_once():
    from spanreader.experiments.benchmark.peer import answering_tasks

    examples = [
        Example("", "Which?", "oak" if n < 3 else "elm", answers=("oak",)) for n in range(8)
    ]
    tasks = answering_tasks(lambda: lambda pairs: [passage for _, passage in pairs], examples, 3)
    assert [tasks["batch"]() for _ in range(4)] == [3, 3, 2, 3]
    assert tasks["score"]() == 100 * 3 / 8


def test_the_arithmetic_count_by_hand():
    from spanreader.experiments.benchmark.arithmetic import training_flop
    from spanreader.experiments.benchmark.workload import Workload
    from spanreader.preprocessing.pairs import Pair

    batches = [[Pair(np.zeros(10), np.zeros(4))]]
    workload = Workload(tiny("baseline"), np.ones((5, 9)), None, batches, [])
    encoder, attention, mixing = (11 + 5) * (9 + 7) * 28, 2 * 10 * 4 * 7, 10 * 14 * 7
    decoder = 11 * (7 + 7) * 28 + 2 * 10 * 7  # each recurrence takes one step more
    assert training_flop(workload) == 3 * 2 * (encoder + attention + mixing + decoder)


@pytest.mark.parametrize("usual", [True, False])
def test_the_pytorch_network_is_our_bidaf(usual):
    torch = pytest.importorskip("torch")
    from spanreader.experiments.benchmark.torch_bidaf import TorchBiDAF
    from tests.helpers import assert_close, ragged_inputs, randomize, tiny_model

    ours = tiny_model("bidaf")
    randomize(ours)
    w = {name: weight.numpy() for name, weight in ours.named_weights().items()}
    w["embedder/characters/table/embeddings"][0] = 0
    state = {
        "vectors.weight": ours.vectors.numpy(),
        "characters.weight": w["embedder/characters/table/embeddings"],
        "filters.weight": w["embedder/characters/kernel"].reshape(5, 3, -1).T,
        "filters.bias": w["embedder/characters/bias"],
        "similarity": w["attention/kernel"],
        **{f"{head}.weight": w[f"decoder/{head}/kernel"].T for head in ("start", "end")},
    }
    for n in range(2):
        for theirs, name in (("weight", "kernel"), ("bias", "bias")):
            parts = [w[f"embedder/highway_{n}/{part}/{name}"].T for part in ("transform", "gate")]
            state[f"highways.{n}.{theirs}"] = np.concatenate(parts)
    lstms = dict(encoder="encoder/shared", lower="modeling/level_0", upper="modeling/level_1")
    for theirs, name in (lstms | {"reread": "decoder/rnn"}).items():
        for suffix, direction in (("l0", "forward"), ("l0_reverse", "backward")):
            cell = f"{name}/{direction}/lstm_cell"
            state[f"{theirs}.weight_ih_{suffix}"] = w[f"{cell}/kernel"].T
            state[f"{theirs}.weight_hh_{suffix}"] = w[f"{cell}/recurrent_kernel"].T
            state[f"{theirs}.bias_ih_{suffix}"] = w[f"{cell}/bias"]
            state[f"{theirs}.bias_hh_{suffix}"] = 0 * w[f"{cell}/bias"]
    model = TorchBiDAF(ours.config, ours.vectors.numpy(), usual).eval()
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

    inputs = ragged_inputs() if usual else ragged_inputs((9, 9), (4, 4))
    start, end = model({name: torch.tensor(ids).long() for name, ids in inputs.items()})
    assert_close(start.detach(), ours(inputs)["start_logits"])
    assert_close(end.detach(), ours(inputs)["end_logits"])


def test_a_members_weight_halves_with_each_two_points_of_validation_f1():
    members = [{"scores": {"validation": {"search": {"f1": f1}}}} for f1 in (70, 74, 72)]
    assert recording.member_weights(members) == [0.25, 1, 0.5]


def test_a_resumed_record_keeps_its_first_commit_and_its_most_cores(tmp_path, monkeypatch):
    run, commits = RunFolder(tmp_path), iter("abc")
    monkeypatch.setattr(reproduce, "_commit", lambda: next(commits))
    run.settings_file.touch()
    noted = [reproduce._note_origin(run, cores) for cores in (2, 4, 1)]
    assert [(x["commit"], x["cores"]) for x in noted] == [("a", 2), ("a", 4), ("a", 4)]
