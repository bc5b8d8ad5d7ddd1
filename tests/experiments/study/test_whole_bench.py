"""One study puts a user's own encoder, a reader, a transformer and predictions in one table."""

import re
import shutil

import pytest

from spanreader import compare_systems, run_study, runtime, storage, study_results
from tests.experiments.helpers import cells
from tests.helpers import ROOT, SAMPLE, write_flat
from tests.inference.test_transformer import folder as transformer  # noqa: F401

STUDY = """
train_file = "train.json"
data_file = "dev.jsonl"
glove = "vectors.txt"

[mine]
preset = "no_attention"
encoder_class = "my_parts:Encoder"
settings = { hidden_size = 7 }
seeds = [0, 1, 2]
steps = 3
evaluations = 1

[trained]
reader = "bidaf"

[transformer]
reader = "bert"

[published]
predictions = "published.json"
"""


@pytest.mark.slow
def test_every_kind_of_row_has_an_interval_and_a_paired_test(tmp_path, transformer, monkeypatch):  # noqa: F811
    monkeypatch.setattr(runtime, "as_script", lambda threads: None)  # This process is set up.
    folder = shutil.copytree(SAMPLE, tmp_path / "study")
    shutil.copytree(transformer, folder / "bert")
    shutil.copy(ROOT / "tests/custom_parts.py", folder / "my_parts.py")
    rows = [(f"It left Bergen {n}. It left Oslo.", "Who left?", "Bergen") for n in range(40)]
    write_flat(folder / "dev.jsonl", rows)
    answers = {f"q{n}": "Bergen" if n < 30 else "Oslo" for n in range(40)}
    storage.write_json(folder / "published.json", answers)
    (study := folder / "mine.toml").write_text(STUDY)

    run_study(study, jobs=1)
    columns = ["Run", "Dev F1 / EM", "95% interval of F1", "F1 difference", "p"]
    mine, *others = cells(study_results(experiments=study).table(), *columns)
    assert [row[0] for row in (mine, *others)] == ["mine", "trained", "transformer", "published"]
    assert "±" in mine[1] and others[-1][1] == "75.0 / 75.0"
    assert all(re.fullmatch(r"[\d.]+ to [\d.]+", row[2]) for row in (mine, *others))
    records = folder / "results/mine"
    seeds = [records / f"mine-seed={seed}" for seed in range(3)]
    assert storage.read_json(seeds[0] / "run.json")["config"]["encoder"] == "custom"
    for name, _, _, difference, p in others:
        test = compare_systems(seeds, records / name, folder / "dev.jsonl")
        assert difference == f"{test['f1_difference']:+z.1f} against mine"
        assert float(p) == pytest.approx(test["p_value"], abs=1e-3)
