"""The package as pip installs it, away from the checkout. The dependencies are the ones at hand."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.helpers import ROOT, SAMPLE, SAMPLE_FLAGS
from tests.processes import python

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")

QUESTION = ["--question=Where does it sail from?", "--context=The ferry sails from Bergen."]
PIP = "-m pip install --verbose --no-compile --no-deps --no-index --no-build-isolation".split()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The working tree as a zip file. As in GitHub's, a link would become a small text file."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    file = tmp_path_factory.mktemp("archive") / "spanreader-main.zip"
    with zipfile.ZipFile(file, "w") as members:
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
            if (ROOT / name).is_symlink():
                members.writestr(f"spanreader-main/{name}", str((ROOT / name).readlink()))
            elif (ROOT / name).exists():
                members.write(ROOT / name, f"spanreader-main/{name}")
    return file


@pytest.fixture
def checkout(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    return tmp_path / "spanreader-main"


def package_files(folder):
    files = (x for x in folder.rglob("*") if x.is_file() and "__pycache__" not in x.parts)
    return {file.relative_to(folder).as_posix() for file in files}


def test_an_install_from_a_zip_has_every_file_under_one_name_and_answers(archive, checkout):
    site = checkout.with_name("site")
    log = python(*PIP, f"--target={site}", archive).stderr
    assert "running build_py" in log and "!!" not in log  # setuptools frames its warnings so
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"spanreader", "bin"}
    for folder in {x.parent.name for x in checkout.glob("*/__init__.py")} - {"spanreader", "tests"}:
        missing = package_files(checkout / folder) - package_files(site / "spanreader" / folder)
        assert not missing, folder

    there = dict(cwd=checkout.parent, environment={"PYTHONPATH": str(site)})
    assert str(site) in python("-c", "import spanreader; print(spanreader)", **there).stdout
    assert python(site / "bin/spanreader", "predict", *QUESTION, **there).stdout == "Bergen\n"


def test_an_editable_install_follows_the_checkout_and_the_root_scripts_work(checkout):
    site = checkout.with_name("site")
    python(*PIP, f"--target={site}", "--editable", checkout)
    (checkout / "inference/added.py").write_text("print('added')")
    program = f"""
import importlib.util, site, sys
site.addsitedir({str(site)!r})
sys.path += {[x for x in sys.path if x.endswith("site-packages")]}
import spanreader.inference.added
print(spanreader.Reader.load().answer("Where from?", "It sails from Bergen.").text)
print(importlib.util.find_spec("inference"))
"""
    away = dict(cwd=checkout.parent, environment={"PYTHONPATH": ""})
    # -S leaves out the install that runs these tests.
    assert python("-S", "-c", program, **away).stdout == "added\nBergen\nNone\n"
    assert python(checkout / "predict.py", *QUESTION, **away).stdout == "Bergen\n"


@pytest.mark.slow
def test_a_wheel_made_by_way_of_the_sdist_trains_and_evaluates(checkout, tmp_path):
    python("-m", "build", "--no-isolation", f"--outdir={tmp_path}", checkout, cwd=tmp_path)
    python(*PIP, f"--target={tmp_path / 'site'}", *tmp_path.glob("*.whl"))
    shutil.rmtree(checkout)
    (metadata,) = tmp_path.glob("site/*.dist-info/METADATA")
    assert "Requires-Dist: tensorflow" in metadata.read_text()

    there = dict(cwd=tmp_path, environment={"PYTHONPATH": str(tmp_path / "site")})
    script = tmp_path / "site/bin/spanreader"
    flags = "--hidden_size=24 --learning_rate=0.01 --batch_size=16 --max_steps=200 --evaluations=1"
    python(script, "train", *SAMPLE_FLAGS, *flags.split(), **there)
    flags = ["--run_dir=runs/sos", f"--data_file={SAMPLE / 'dev.json'}"]
    assert json.loads(python(script, "evaluate", *flags, **there).stdout)["f1"] > 90
