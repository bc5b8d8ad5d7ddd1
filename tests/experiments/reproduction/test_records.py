"""The project's own records and tables."""

import copy

import pytest

from spanreader import study_results
from spanreader.experiments.published import KING
from spanreader.experiments.reproduction import selecting, tables
from spanreader.experiments.reproduction.figures import record_figures
from spanreader.experiments.study.collecting import retagged
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import remaining
from spanreader.experiments.study.records import RESULTS, load_records
from spanreader.experiments.study.table_formats import FORMATS
from spanreader.models.presets import preset
from spanreader.preprocessing.examples import read_examples
from tests.experiments.helpers import assert_spans_give_the_scores, cells
from tests.helpers import ROOT
from tests.processes import python


def ours(*names):
    records = retagged(Study(), load_records())
    return {name: records[name] for name in names}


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


def test_an_ablation_stands_beside_its_claim_and_in_no_other_table():
    records = dict.fromkeys([*selecting.SEEDS, "sos_unstacked"], load_records()["sos"])
    for name, f1 in zip(records, (60, 61.5, 59.75, 58), strict=True):
        records[name] = copy.deepcopy(records[name])
        records[name]["scores"]["dev"]["argmax"] |= {"f1": f1, "exact_match": 50}
    records["sos_unstacked"]["config"] |= {"question_feeds_passage": False, "cell": "gru"}
    del records["sos"]["config"]["word_features"]  # as if it were older than that setting
    records = retagged(Study(), records)
    made = tables.record_tables(records)
    assert made.pop("ablations")[1:] == [
        [
            "sos_unstacked",
            "--cell=gru --noquestion_feeds_passage",
            "The stacking is its contribution",
            *["58.0 / 50.0", "-2.0", "+0.0", "Holds", "glove.6B.100d.subset"],
        ]
    ]
    assert "sos_unstacked" not in [row[0] for table in made.values() for row in table]
    *_, by_argmax, by_search = record_figures(records, ROOT)["ablations"].axes[0].lines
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
    assert [selecting.verdict(predicts, gain, 2.0) for gain in (-2.1, 1.9, 2.1)] == expected


def test_every_ablation_has_a_claim_and_the_budget_of_its_base():
    declared = Study().declared
    for run in Study().runs:
        if run.against and not run.trial:
            assert run.claim and run.predicts in ("loss", "no gain", "difference", None)
            assert run.budget == declared[run.against].budget
            assert run.config != declared[run.against].config


def test_a_headline_row_is_the_best_on_validation_of_each_kind_of_training():
    records = ours("bidaf")
    for name, validation, dev in (("bidaf_paper", -9, 70), ("longer", 1, 60), ("lucky", 0.5, 90)):
        records[name] = copy.deepcopy(records["bidaf"]) | {"variant": name, "entry": name}
        records[name]["scores"]["validation"]["search"]["f1"] += validation
        records[name]["scores"]["dev"]["search"] |= {"f1": dev, "exact_match": 50}
    records["bidaf_paper"] |= {"config": preset("bidaf", glove_size=200).to_dict(), "gpu": "H100"}
    records["bidaf_paper"]["history"][-1]["epoch"] = 12.001
    made = tables.record_tables(records)
    assert cells(made["headline"], "Model", "Published", "Measured", "Training") == [
        ["BiDAF (Seo et al.)", "77.3 / 67.7", "70.0 / 50.0", "The paper's, 12 epochs"],
        ["BiDAF (Seo et al.)", "77.3 / 67.7", "60.0 / 50.0", "Ours, 6.9 epochs"],
    ]
    assert [row[-1].split()[2] for row in made["headline"][1:]] == ["bidaf_paper", "longer"]
    assert cells(made["papers"], "Training time")[1] == ["86 min on H100"]


def test_sharifzadehs_rows_are_scored_against_the_first_reference():
    dev = tables.record_tables(ours("bigru"))["dev"]
    assert cells(dev, "Ours, scored alike", "Separate argmax") == [["29.1 / 20.0", "32.0 / 23.8"]]


def test_a_later_stage_counts_the_epochs_of_the_earlier_ones():
    first, records = ours("bidaf")["bidaf"], {}
    for gain, (name, earlier) in enumerate([("one", "shipped"), ("two", "one"), ("three", "two")]):
        own = {"recipe": {"init_from": earlier}, "variant": name, "minutes": 10 + gain}
        records[name] = stage = copy.deepcopy(first) | own
        stage["history"] = [first["history"][0] | {"epoch": n} for n in (1, 2)]
        stage["scores"]["validation"]["search"]["f1"] += gain
    made = tables.record_tables(records)
    assert cells(made["papers"], "Training") == [[f"Ours, {n} epochs"] for n in (2, 4, 6)]
    assert made["papers"][2][-1] == "10 min on 2 x AMD EPYC + 11 min on 2 x AMD EPYC"
    curve = record_figures(records, ROOT)["curves-papers"].axes[0].lines[0]
    assert list(curve.get_xdata()) == [1, 2, 3, 4, 5, 6]


def test_of_a_rows_trials_only_the_best_on_validation_shows_its_dev_score():
    literal = ours("baseline")["baseline"]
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
