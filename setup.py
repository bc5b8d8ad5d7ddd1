"""Installs the checkout's top-level folders as subpackages of one name, `spanreader`."""

from pathlib import Path

from setuptools import find_packages, setup

folders = {
    name if name == "spanreader" else f"spanreader.{name}": Path(*name.split(".")).as_posix()
    for name in find_packages(exclude=["tests", "tests.*"])
}
setup(packages=list(folders), package_dir=folders)
