"""The project's own records and tables, and the benchmark."""

import copy
import json

import numpy as np
import pytest

from spanreader.evaluation.scoring import score_texts
from spanreader.experiments.reproduction import ablations, tables
from spanreader.experiments.reproduction.published import KING
from spanreader.experiments.study import job, recording
from spanreader.experiments.study.collecting import labelled
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.figures import record_figures
from spanreader.experiments.study.intervals import breakdowns, scores_with_intervals
from spanreader.experiments.study.planning import remaining
from spanreader.experiments.study.presenting import study_results
from spanreader.experiments.study.records import RESULTS, WITHOUT_WORDS, load_records, read_spans
from spanreader.experiments.study.table_formats import FORMATS, comma_separated, latex, markdown
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.training.run_folder import RunFolder
from tests.helpers import BATCH, PADDER, ROOT, SAMPLE, WORDS, native_kernels, tiny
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
    assert remaining(Study(), list(records), records) == []


def test_the_first_reports_presets_share_their_budget():
    declared = Study().declared
    configs = [(declared[name].budget, declared[name].config) for name in KING]
    assert len({(budget, c.batch_size, c.schedule, c.learning_rate) for budget, c in configs}) == 1


def test_the_docs_tables_are_current():
    for name, table in study_results().tables.items():
        for suffix, render in FORMATS.items():
            assert (ROOT / f"docs/results/{name}.{suffix}").read_text() == render(table)


def test_the_readmes_table_is_the_headline():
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
    assert latex(table).splitlines()[5].split() == [
        r"{[}1{]}\textbackslash{}input\{x\}\&50\%\_\$\#\textasciitilde{}\^{}",
        r"\\",
    ]


def test_an_ablation_stands_beside_its_claim_and_in_no_other_table():
    records = {name: load_records()["sos"] for name in (*ablations.SEEDS, "sos_unstacked")}
    for name, f1 in zip(records, (60, 61.5, 59.75, 58), strict=True):
        records[name] = copy.deepcopy(records[name])
        records[name]["scores"]["dev"]["argmax"] |= {"f1": f1, "exact_match": 50}
    records["sos_unstacked"]["config"] |= {"question_feeds_passage": False, "cell": "gru"}
    del records["sos"]["config"]["word_features"]  # as if it were older than that setting
    records = labelled(Study(), records)
    made = tables.record_tables(records)
    assert made.pop("ablations")[1:] == [
        [
            "sos_unstacked",
            "--cell=gru --noquestion_feeds_passage",
            "The stacking is its contribution",
            *["58.0 / 50.0", "-2.0", "+0.0", "1.8", "Holds", "glove.6B.100d.subset"],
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
    declared = Study().declared
    for run in Study().runs:
        if run.against and not run.trial:
            assert run.claim and run.predicts in ("loss", "no gain", "difference", None)
            assert run.budget == declared[run.against].budget
            assert run.config != declared[run.against].config


def test_a_further_try_stands_by_its_row_and_says_what_its_vectors_are():
    records = labelled(Study(), load_records())
    records = {name: records[name] for name in ("bidaf", "match_lstm", "bigru_long")}
    records["wider"] = wider = copy.deepcopy(records["match_lstm"])
    wider |= {"vectors": "built.300d.txt", "recipe": {"vectors": "built"}}
    wider["scores"][WITHOUT_WORDS] = {"search": {"f1": 50, "exact_match": 40}}
    made = tables.record_tables(records)
    papers = [dict(zip(made["papers"][0], row, strict=True)) for row in made["papers"][1:]]
    assert [row["Run"] for row in papers] == ["match_lstm", "wider", "bidaf"]
    assert papers[1]["Published F1 / EM"] == "72.7 / 63"
    assert papers[1]["Ours"] == papers[1]["With dev's words"] == "71.2 / 60.6"
    assert papers[1]["Without them"] == "50.0 / 40.0"
    assert papers[1]["Vectors"] == "built.300d, a stand-in for the paper's"
    assert made["dev"][1][:5] == [
        *["bigru_long", "39 / 28", "36.0 / 25.6"],
        *["Separate argmax, first reference", "39.8 / 30.8"],
    ]
    for change, best in ((+1, "wider"), (-2, "match_lstm")):  # with dev the other way
        wider["scores"]["validation"]["search"]["f1"] += change
        wider["scores"]["dev"]["search"]["f1"] -= change
        assert [row[0] for row in tables.record_tables(records)["headline"][1:]] == [best, "bidaf"]


def test_a_later_stage_counts_the_epochs_and_minutes_of_the_earlier_ones():
    first = labelled(Study(), load_records())["bidaf"]
    records = {}
    for gain, (name, earlier) in enumerate([("one", "shipped"), ("two", "one"), ("three", "two")]):
        records[name] = stage = copy.deepcopy(first) | {"recipe": {"init_from": earlier}}
        stage["history"] = [first["history"][0] | {"epoch": n, "minutes": 10 * n} for n in (1, 2)]
        stage["scores"]["validation"]["search"]["f1"] += gain
    made = tables.record_tables(records)
    assert [row[-3:-1] for row in made["papers"]] == [
        ["Epochs", "Minutes"],
        *[["2.0", "20"], ["4.0", "40"], ["6.0", "60"]],
    ]
    assert [(row[0], row[-1]) for row in made["headline"][1:]] == [("three", "60")]
    curve = record_figures(records)["curves-papers"].axes[0].lines[0]
    assert list(curve.get_xdata()) == [1, 2, 3, 4, 5, 6]


def test_of_a_rows_trials_only_the_best_on_validation_shows_its_dev_score():
    literal = labelled(Study(), load_records())["baseline"]
    records = {"baseline": literal}
    for name, validation, dev in (("wide", 40, 90), ("deep", 41, 10)):
        records[name] = copy.deepcopy(literal) | {"trial": True, "variant": name}
        records[name]["scores"]["validation"]["argmax"] |= {"f1": validation, "exact_match": 5}
        records[name]["scores"]["dev"]["argmax"] |= {"f1": dev, "exact_match": 6}
    made = tables.record_tables(records)
    assert [row[:3] for row in made["trials"][1:]] == [
        ["wide", "40.0 / 5.0", ""],
        ["deep", "41.0 / 5.0", "10.0 / 6.0"],
    ]
    assert [row[0] for row in made["dev"][1:]] == ["baseline", "deep"]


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


def test_the_native_count_is_of_the_products_that_run():
    from spanreader.experiments.benchmark.arithmetic import native_flop, training_flop
    from spanreader.experiments.benchmark.workload import Workload

    def workload(name, **changes):
        return Workload(tiny(name, **changes), np.ones((WORDS, 9)), PADDER, [BATCH[-1:] * 2], [])

    native_kernels()
    # Seven words and three. The mixing layer multiplies the question's words, then attends.
    encoder, scores, mixing = (7 + 3) * (9 + 7) * 28, 7 * 3 * 7, (7 + 3) * 7 * 7 + 7 * 3 * 7
    decoder = 7 * (7 + 7) * 28 + 2 * 7 * 7
    assert native_flop(workload("baseline")) == 3 * 2 * (encoder + scores + mixing + decoder)

    # A piece more in each scorer's two wide maxouts costs no product on the way back.
    pools = [workload("dcn", iterations=1, maxout_pool=pool) for pool in (4, 5)]
    stock, ours = (count(pools[1]) - count(pools[0]) for count in (training_flop, native_flop))
    assert stock - ours == 2 * 2 * (2 * 7 * (14 + 7) * 7)


@pytest.mark.parametrize("packed", [True, False])
def test_the_pytorch_network_is_our_bidaf(packed):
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
    model = TorchBiDAF(ours.config, ours.vectors.numpy(), packed).eval()
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

    inputs = ragged_inputs() if packed else ragged_inputs((9, 9), (4, 4))
    start, end = model({name: torch.tensor(ids).long() for name, ids in inputs.items()})
    assert_close(start.detach(), ours(inputs)["start_logits"])
    assert_close(end.detach(), ours(inputs)["end_logits"])


def test_a_members_weight_halves_with_each_two_points_of_validation_f1():
    members = [{"scores": {"validation": {"search": {"f1": f1}}}} for f1 in (70, 74, 72)]
    assert recording.member_weights(members) == [0.25, 1, 0.5]


def test_a_resumed_record_keeps_its_first_commit_and_its_most_cores(tmp_path, monkeypatch):
    run, commits = RunFolder(tmp_path), iter("abc")
    monkeypatch.setattr(job, "source_commit", lambda: next(commits))
    run.settings_file.touch()
    noted = [job.note_origin(run, cores, {}, {}) for cores in (2, 4, 1)]
    assert [(x["commit"], x["cores"]) for x in noted] == [("a", 2), ("a", 4), ("a", 4)]
