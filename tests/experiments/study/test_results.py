"""Folding seeds, choosing on validation, and the tables and figures of users' runs."""

import copy
import shutil
from pathlib import Path

import pytest

from spanreader import UserError, plot_curves, storage
from spanreader.__main__ import main
from spanreader.experiments.presenting import study_results
from spanreader.experiments.published import KING
from spanreader.experiments.study.records import RESULTS, load_records
from spanreader.experiments.study.table_formats import comma_separated, latex, markdown
from tests.experiments.helpers import cells

RUN = Path(__file__).parents[2] / "released/format-1/run"
# Each seed's validation and dev F1, by rate. The higher rate has the best dev and the best seed.
SCORES = {0.001: [(50, 60), (54, 64)], 0.01: [(40, 90), (56, 90)]}
STUDY = """
[a]
preset = "sos"
steps = 5200
seeds = [0, 1]
settings = { mixed_precision = true }
grid = { learning_rate = [0.001, 0.01] }
"""


@pytest.fixture
def study(tmp_path):
    sos = load_records()["sos"]
    for rate, seeds in SCORES.items():
        for seed, scores in enumerate(seeds):
            record = copy.deepcopy(sos) | {"seed": seed, "main": "search", "study": "mine.toml"}
            record["config"] |= {"learning_rate": rate, "seed": seed}
            for part, f1 in zip(("validation", "dev"), scores, strict=True):
                record["scores"][part]["search"] |= {"f1": f1, "exact_match": 30}
            name = f"a-learning_rate={rate}-seed={seed}"
            storage.write_json(tmp_path / "results/mine" / name / "run.json", record)
    (tmp_path / "mine.toml").write_text(STUDY)
    return tmp_path / "mine.toml"


def test_a_sweep_is_chosen_by_its_mean_on_validation(study):
    results = study_results(experiments=study)
    assert cells(results.table(), "Validation F1 / EM", "Dev F1 / EM", "learning_rate") == [
        ["52.0 ± 2.8 / 30.0 ± 0.0", "62.0 ± 2.8 / 30.0 ± 0.0", "0.001"],
        ["48.0 ± 11.3 / 30.0 ± 0.0", "", "0.01"],
    ]
    chosen = cells(results.table("chosen"), "Run", "Seeds", "Chosen on validation")
    assert chosen == [["a", "2", "learning_rate 0.001"]]
    assert r"62.0 $\pm$ 2.8" in results.text("chosen", "tex")
    assert [Path(x).name[-12:] for x in results.seeds["a"]] == ["0.001-seed=0", "0.001-seed=1"]
    (line,) = results.figures()["sweep-learning_rate"].axes[0].lines
    assert line.get_xydata().tolist() == [[0.001, 52], [0.01, 48]]


def test_ours_and_the_published_stand_beside_them_by_the_same_rule(study):
    table = study_results(experiments=study, beside=["sos", "dcn_pool_4"]).table("chosen")
    assert cells(table, "Run", "Dev F1 / EM")[1] == ["sos (spanreader)", "69.7 / 57.8"]
    assert cells(table, "Run", "Dev F1 / EM")[-2:] == [
        ["sos (published; separate argmax)", "53.1 / 39.4"],
        ["dcn_pool_4 (published)", "75.2 / 65.2"],
    ]
    with pytest.raises(UserError, match="Did you mean 'bidaf'"):
        study_results(experiments=study, beside=["bidav"])


def test_records_of_an_earlier_declaration_are_left_out(study):
    study.write_text(STUDY.replace("0.001, ", "0.5, "))
    assert cells(study_results(experiments=study).table(), "Run") == [["a-learning_rate=0.01"]]
    study.write_text(STUDY.replace("5200", "5201"))
    with pytest.raises(UserError, match="holds no records"):
        study_results(experiments=study)


def test_run_folders_fold_by_seed_and_show_the_settings_that_differ(tmp_path):
    changes = {"a0": {}, "a1": {"seed": 1}, "again": {"seed": 1}, "b": {"dropout": 0.4, "seed": 2}}
    for name, change in changes.items():
        (tmp_path / name).mkdir()
        shutil.copy(RUN / "history.json", tmp_path / name)
        settings = storage.read_json(RUN / "config.json")
        settings["config"] |= change
        storage.write_json(tmp_path / name / "config.json", settings)
    results = study_results(tmp_path)
    assert results.table()[0][-2:] == ["At step", "dropout"]
    assert cells(results.table(), "Run", "Seeds", "dropout") == [
        [f"{tmp_path}/a{{0,1}}", "2", "0.0"],
        [f"{tmp_path}/again", "1", "0.0"],
        [f"{tmp_path}/b", "1", "0.4"],
    ]
    assert list(results.figures()) == ["runs", "sweep-dropout"]
    with pytest.raises(UserError, match="holds no records or runs"):
        study_results(tmp_path / "absent")


def test_names_stay_text_in_every_format():
    table = [["Run"], ["=a|<b>*c*\n_d_ e_f"], [r"[1]\input{x}&50%_$#~^"]]
    assert markdown(table).splitlines()[2] == r"| =a\|\<b\>\*c\* \_d\_ e_f |"
    assert comma_separated(table).startswith("Run\n\"'=a")
    assert latex(table).splitlines()[5].split() == [
        r"{[}1{]}\textbackslash{}input\{x\}\&50\%\_\$\#\textasciitilde{}\^{}",
        r"\\",
    ]


@pytest.mark.parametrize("format", ["md", "csv", "tex"])
def test_control_codes_in_a_name_are_spelled_out(tmp_path, capsys, format):
    for name in ("red\x1b[31m", "empty\x1b]0;title\x07"):
        (tmp_path / name).mkdir()
        shutil.copy(RUN / "config.json", tmp_path / name)
    shutil.copy(RUN / "history.json", tmp_path / "red\x1b[31m")
    assert main(["results", str(tmp_path), f"--format={format}"]) == 0
    assert main(["results", str(tmp_path / "absent\x9b")]) == 1
    printed = "".join(capsys.readouterr())
    assert printed.count("x1b") == 2 and "x9b" in printed
    assert printed.replace("\n", "").isprintable()


def test_curves_take_records_and_draw_seeds_as_one_line_in_a_band(study):
    folder = study.parent / "results/mine"
    record = storage.read_json(file := folder / "a-learning_rate=0.001-seed=1/run.json")
    usual = [row["validation_f1"] for row in record["history"]]
    for row in record["history"]:
        row["validation_f1"] += 4
    storage.write_json(file, record)
    figure = plot_curves(folder)
    assert len(figure.axes[1].lines) == 4 and figure._repr_png_().startswith(b"\x89PNG")
    assert figure.axes[1].lines[0].get_ydata() == pytest.approx([f1 + 2 for f1 in usual])
    band = figure.axes[1].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((min(usual), max(usual) + 4))

    own = figure.add_subplot()
    assert plot_curves(file.parent, ax=own) is figure and own.get_ylabel() == "F1 (%)"


def test_the_legend_of_ten_runs_leaves_the_curves_clear():
    figure = plot_curves(*(RESULTS / name for name in [*KING, "bidaf"]))
    figure.draw_without_rendering()
    legend = figure.legends[0].get_window_extent()
    assert legend.x0 >= 0 and legend.x1 <= figure.bbox.x1
    assert all(
        legend.y1 < axes.bbox.y0 and axes.bbox.height > 2 * figure.dpi for axes in figure.axes
    )
