"""The package as pip installs it, away from the checkout. The dependencies are the ones at hand."""

import json
import shutil
import subprocess

import pytest

from tests.helpers import ROOT, SAMPLE, SAMPLE_FLAGS
from tests.processes import python

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


@pytest.fixture
def repository(tmp_path):
    """A commit of the working tree as it is now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    copy = tmp_path / "repository"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@localhost commit -m all",
    ):
        subprocess.run(["git", *command.split()], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_package_answers_trains_and_evaluates(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":  # by way of the sdist
        python("-m", "build", "--no-isolation", f"--outdir={tmp_path}", repository, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    options = ["--no-deps", "--no-index", "--no-build-isolation", f"--target={site}"]
    python("-m", "pip", "install", *options, requirement, cwd=tmp_path)
    shutil.rmtree(repository)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"spanreader", "bin"}
    for header in (ROOT / "layers" / "native").glob("*.[hc]*"):
        assert (site / "spanreader" / "layers" / "native" / header.name).is_file()
    for name in ("explanation.html", "shipped.onnx"):
        assert (site / "spanreader" / "inference" / name).is_file()

    there = dict(cwd=tmp_path, environment={"PYTHONPATH": str(site)})
    assert (
        str(site) in python("-c", "import spanreader; print(spanreader.__file__)", **there).stdout
    )
    script = site / "bin" / "spanreader"
    if source == "git":  # the two installs have the same files, so they share the commands
        question = ["--question=Where does it sail from?", "--context=The ferry sails from Bergen."]
        assert python(script, "predict", *question, **there).stdout == "Bergen\n"
        return
    flags = "--hidden_size=24 --learning_rate=0.01 --batch_size=16 --max_steps=200 --evaluations=1"
    python(script, "train", *SAMPLE_FLAGS, *flags.split(), **there)
    flags = ["--run_dir=runs/sos", f"--data_file={SAMPLE / 'dev.json'}"]
    assert json.loads(python(script, "evaluate", *flags, **there).stdout)["f1"] > 90
