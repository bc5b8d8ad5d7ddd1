"""Fetches the manuals that the project's questions ask about. It needs Debian 12, but not root."""

import argparse
import gzip
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

_HERE = Path(__file__).parent


def fetch(folder: Path) -> None:
    """Makes the folders `fit` and `test`, each with its file of questions beside it."""
    for name, packages in tomllib.loads((_HERE / "packages.toml").read_text()).items():
        for package, wanted in packages.items():
            _take(package, wanted["version"], wanted["files"], folder / name / package)
        shutil.copyfile(_HERE / f"{name}.jsonl", folder / f"{name}.jsonl")
    # The cross-encoder scores plain household prose lower than manuals, so the fit has to see both.
    shutil.copytree(_HERE / "everyday", folder / "fit" / "everyday", dirs_exist_ok=True)


def _take(package: str, version: str, files: Sequence[str], target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "-qq", "download", package], cwd=scratch, check=True)
        (archive,) = Path(scratch).glob("*.deb")
        # The archive drops a version once it is superseded, so the current one has to do.
        if f"_{version}_" not in archive.name.replace("%3a", ":"):
            print(f"The questions were written for {version}, not {archive.name}.", file=sys.stderr)
        subprocess.run(["dpkg-deb", "--extract", archive, scratch], check=True)
        target.mkdir(parents=True, exist_ok=True)
        for file in files:
            content, name = Path(scratch, "usr/share", file).read_bytes(), Path(file).name
            if name.endswith(".gz"):
                content, name = gzip.decompress(content), name.removesuffix(".gz")
            suffix = "" if name.endswith((".html", ".pdf", ".txt")) else ".txt"
            (target / f"{name}{suffix}").write_bytes(content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put them")
    try:
        fetch(parser.parse_args().folder)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: {error}")
