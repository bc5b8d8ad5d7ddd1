"""A record is stale once anything that made it has changed, and only then."""

import shutil

import pytest

from spanreader import storage
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import why_stale
from spanreader.experiments.study.records import load_records
from spanreader.experiments.study.source_code import SourceCode
from spanreader.experiments.study.sources import present_sources
from tests.helpers import ROOT

RELEASED = ROOT / "tests/released"
LAYERS = """
import keras
from my_package.helpers import scaled
WIDTH = 3
class Base(keras.Layer):
    def build(self): return WIDTH
class Mine(Base):
    def call(self, x): return scaled(x)  # a comment
class Other: size = 1
"""
HELPERS = "from .constants import SCALE\ndef scaled(x): return SCALE * x\ndef unused(): return 0"


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("scaled(x)  #", "-scaled(x)  #", True),
        ("return WIDTH", "return 2 * WIDTH", True),
        ("WIDTH = 3", "WIDTH = 4", True),
        ("SCALE * x", "SCALE + x", True),
        ("SCALE = 2", "SCALE = 3", True),
        ("class Other:", "Mine.call = None\nclass Other:", True),
        ("WIDTH = 3", "WIDTH = = 3", True),
        ("a comment", "another comment", False),
        ("size = 1", "size = 2", False),
        ("return 0", "return 1", False),
        ("import keras", "import keras, math", False),
    ],
)
def test_a_classs_digest_covers_what_it_uses(tmp_path, old, new, matters):
    files = {
        "my_layers.py": LAYERS,
        "my_package/helpers.py": HELPERS,
        "my_package/constants.py": "SCALE = 2",
    }
    digests = []
    (tmp_path / "my_package").mkdir()
    for edit in ((old, old), (old, new)):
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace(*edit))
        digests.append(SourceCode("my_layers:Mine", [tmp_path]).digest)
    assert all(digests) and (digests[0] != digests[1]) == matters


def test_each_source_of_a_record_counts_by_its_content(tmp_path):
    shutil.copy(RELEASED / "format-1/readers/baseline.npz", tmp_path / "start.npz")
    files = dict(train_file="train", validation_file="held", data_file="dev", glove="vectors")
    for name in [*files.values(), "labels"]:
        (tmp_path / name).write_text(name)
    text = "".join(f'{key} = "{name}"\n' for key, name in files.items())
    text += '[a]\npreset = "baseline"\nsteps = 5\nlabels = ["labels"]\ninit_from = "start.npz"\n'
    (tmp_path / "mine.toml").write_text(text)
    study = Study(tmp_path / "mine.toml")
    (run,) = study.runs
    record = {"config": run.config.to_dict(), "steps": 5, "recipe": run.recipe}
    records = {"a": record | {"sources": present_sources(study, run, {})}}
    for key, name in (files | {"labels": "labels", "init_from": "start.npz"}).items():
        assert why_stale(study, "a", records) is None
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(content + b" ")
        assert why_stale(study, "a", records) == f"another {key}"
        (tmp_path / name).write_bytes(content)
    (tmp_path / "mine.toml").write_text(text + 'columns = { passage = "body" }')
    assert why_stale(Study(tmp_path / "mine.toml"), "a", records) == "another columns"


def test_a_later_stage_and_an_ensemble_go_stale_with_the_run_behind_them():
    study = Study(RELEASED / "format-2-records/study.toml")
    records = load_records(study.results_dir)
    records["first"]["reader"] = storage.digest("trained again")
    reasons = [why_stale(study, name, records) for name in study.declared]
    assert reasons == [None, "another init_from", "other members"]


def test_a_record_of_format_1_is_checked_by_the_digests_that_it_has():
    study = Study(RELEASED / "format-1-records/study.toml", train_file=ROOT / "sample/dev.json")
    assert why_stale(study, "first", load_records(study.results_dir)) == "another train_file"
