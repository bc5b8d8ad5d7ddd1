"""What a study file declares, and how its faults are reported."""

import pytest

from spanreader import UserError
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import Forecast, remaining
from spanreader.experiments.study.records import load_records
from spanreader.training.schedule import Budget


@pytest.fixture
def study(tmp_path):
    def written(text, encoding="utf-8", **files):
        (tmp_path / "mine.toml").write_text(text, encoding)
        return Study(tmp_path / "mine.toml", **files)

    return written


def test_entries_multiply_by_their_grid_and_seeds_and_inherit(study, tmp_path):
    mine = study(
        """
        train_file = "data/train.csv"
        steps = 10
        seeds = [0, 7]
        settings = { dropout = 0.3 }
        [a]
        preset = "sos"
        row = "sos"
        grid = { learning_rate = [1e-3, 0.01], sentinels = [true] }
        [b]
        like = "a"
        epochs = 2
        seed = 3
        settings = { learning_rate = 0.5, sentinels = false }
        attention_class = "mine:Layer"
        [all]
        members = ["a-learning_rate=0.01-sentinels=true", "b"]
        """.replace("\n", "\r\n"),
        encoding="utf-8-sig",
    )
    fast = [f"a-learning_rate=0.01-sentinels=true-seed={seed}" for seed in (0, 7)]
    slow = [name.replace("0.01", "0.001") for name in fast]
    assert list(mine.declared) == [*slow, *fast, "b", "all"]
    assert mine.named("a") == slow + fast
    assert mine.needs("all") == [*fast, "b"]
    *_, a, b = mine.runs
    assert (a.config.learning_rate, a.config.seed, a.trial, a.row) == (0.01, 7, True, "sos")
    assert (b.config.learning_rate, b.config.seed, b.trial, b.row) == (0.5, 3, False, None)
    assert (a.budget, b.budget) == (Budget(max_steps=10), Budget(epochs=2))
    assert (b.config.dropout, b.config.attention, b.main) == (0.3, "custom", "search")
    assert b.files.train_file == tmp_path / "data/train.csv"
    assert mine.results_dir == tmp_path / "results/mine"


def test_a_later_stage_follows_its_own_seed_and_needs_that_runs_weights(study):
    mine = study('preset="sos"\nseeds=[0,1]\n[last]\nteacher="teacher"\n[teacher]')
    left = remaining(mine, ["last-seed=1"], {})
    assert [each.name for each in left] == ["teacher-seed=1", "last-seed=1"]

    stage = '[more]\nlike="sos"\ninit_from="sos"'
    mine = study('[sos]\npreset="sos"\nsteps=5200\nsettings={mixed_precision=true}\n' + stage)
    assert remaining(mine, ["sos"], load_records()) == []
    assert [each.name for each in remaining(mine, ["more"], load_records())] == ["sos", "more"]


def test_an_entry_can_start_from_one_of_our_recipes(study):
    ours = Study().declared
    bidaf, *_ = study('[bidaf]\nlike = "bidaf"').runs
    assert (bidaf.config, bidaf.budget) == (ours["bidaf"].config, ours["bidaf"].budget)

    mine = study('preset = "sos"\nsteps = 9\nseeds = [3]\n[a]\nlike = "dcn_300d_further"')
    last, first = mine.runs
    assert last.config == ours["dcn_300d_further"].config.replace(seed=3)
    assert first.config == ours["dcn_300d"].config.replace(seed=3)
    assert (last.budget, last.row, last.vectors) == (Budget(max_steps=9), None, "built")
    assert mine.needs(last.name) == ["dcn_300d-seed=3"]
    assert study('[a]\nlike = "mpcm"').runs[0].config.optimizer == "muon"


def test_a_finished_reader_can_teach_and_is_not_waited_for(study):
    mine = study('preset = "sos"\n[big]\nreader = "hf://a/b"\n[small]\nteacher = "big"')
    assert mine.runs[0].recipe == {"teacher": "hf://a/b"} and mine.needs("small") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "has no entry"),
        ("[a]\npreset = sos", "not valid TOML.*line 2"),
        ("step = 3\n[a]", "above the first entry: there is no key 'step'. Did you mean 'steps'"),
        ('like = "a"\n[a]', "like cannot hold for every entry"),
        ('["../a"]', "must name a folder"),
        ("[a]", r"\[a\]: preset is missing"),
        ('[a]\npreset = "SOS"', r"\[a\]: preset must be one of .*not 'SOS'"),
        ("[a]\ndropout = 0.1", r"\[a\]: there is no key 'dropout'. Write settings = \{ dropout"),
        ('[a]\nsteps = "9"', r"\[a\]: steps must be an integer"),
        ("[a]\nminutes = inf", r"\[a\]: minutes must be a number"),
        ("[a]\nseeds = 3", r"\[a\]: seeds must be different integers"),
        ("[a]\nseeds = [1, 1]", r"\[a\]: seeds must be different"),
        ("[a]\nseeds = [1]\nseed = 1", "both given"),
        ("[a]\ngrid = { dropout = [] }", r"\[a\]: grid must be a table of lists"),
        ("[a]\ngrid = { seed = [1] }", r"\[a\]: seed is a key of its own"),
        ("[a]\ngrid = { dropout = [0] }\nsettings = { dropout = 0 }", "dropout is in both"),
        ('[a]\npreset = "sos"\ngrid = { dropout = [0, 2] }', r"\[a\]: dropout must be .*not 2"),
        ('[a]\npreset = "sos"\nsettings = { cel = 1 }', r"\[a\]: .*Did you mean 'cell'"),
        ('[a]\npreset = "sos"\nsettings = { attention = "custom" }', "needs attention_class"),
        ('[a]\npreset = "sos"\ncolumns = { body = "x" }', r"\[a\]: columns cannot take .x."),
        ('[a]\nlike = "b"', r"\[a\]: like names no entry 'b'"),
        ('[a]\nlike = "b"\n[b]\nlike = "a"', "circle"),
        ('[a]\npreset = "sos"\nagainst = "b"', r"\[a\]: against names no entry"),
        ('preset = "sos"\n[a]\ninit_from = "b"\n[b]\ninit_from = "a"', "start from each other"),
        ('preset = "sos"\n[a]\ninit_from = "b"\n[b]\nseeds = [4]', r"\[a\]: init_from = 'b'"),
        ('[a]\nmembers = ["b"]', r"\[a\]: There is no experiment 'b'"),
        ('[a]\nreader = "sos"\nsteps = 1', "steps has no effect on a finished reader"),
        ('[a]\nreader = "sos"\npredictions = "x"', "predictions has no effect"),
        ('[a]\nreader = "sos"\n[b]\nmembers = ["a"]', "members names a finished reader"),
        ('[a]\npredictions = "x"\n[b]\npreset = "sos"\nteacher = "a"', "is not one run"),
        ('[a]\nlike = "bidav"', "Did you mean 'bidaf'"),
        ('[a]\nmembers = ["a"]', r"\[a\]: members names an ensemble"),
        ('[a]\nmembers = ["b"]\nsteps = 1', r"\[a\]: steps has no effect on an ensemble"),
        ('preset="sos"\n[a]\nmembers=["b","c"]\n[b]\n[c]\ndata_file="x"', "different files"),
        ('preset="sos"\n[a]\nseeds=[1]\n[b]\nlike="a"\nweighted=true', "weighted has no effect"),
    ],
)
def test_a_fault_is_named_in_one_line(study, text, expected):
    with pytest.raises(UserError, match=rf"^[^\n]*mine\.toml[^\n]*{expected}[^\n]*$"):
        study(text)


def test_vectors_are_picked_by_the_width_in_their_name(study):
    text = '[a]\npreset="dcn"\n[b]\nlike="a"\nvectors="built"'

    def picked(*files):
        return [(x := run.glove_file()) and str(x) for run in study(text, glove=files).runs]

    assert picked() == [None, None]
    assert picked("6B.zip", "x.100d.txt", "x.300d.txt") == ["x.300d.txt", "x.100d.txt"]
    assert picked("x.50d.txt", "6B.zip") == ["6B.zip", "6B.zip"]
    with pytest.raises(UserError, match="a needs 300d vectors"):
        picked("x.100d.txt")


def test_the_forecast_goes_from_our_pace_to_the_measured_one(study):
    mine = study('[a]\npreset="sos"\nsteps=10400\nseeds=[0,1]')
    forecast = Forecast(mine, threads=1)
    assert forecast.minutes(mine.runs) == pytest.approx(4 * load_records()["sos"]["minutes"])
    (mine.runs_dir / "a-seed=0").mkdir(parents=True)
    history = '[{"step": 2600, "epoch": 1, "minutes": 100}]'
    (mine.runs_dir / "a-seed=0/history.json").write_text(history)
    assert forecast.minutes(mine.runs) == pytest.approx(300 + 400)
