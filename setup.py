"""Installs the checkout's top-level folders as subpackages of one name, `spanreader`."""

from pathlib import Path

from setuptools import find_packages, setup


def requirements(file: str) -> list[str]:
    """The lines of a file in `requirements/`, with those of the files that it includes."""
    found = []
    for line in Path("requirements", file).read_text().splitlines():
        if line.startswith("-r "):
            found += requirements(line.removeprefix("-r "))
        elif line and not line.startswith("#"):
            found.append(line)
    return sorted(set(found))


folders = {
    name if name == "spanreader" else f"spanreader.{name}": Path(*name.split(".")).as_posix()
    for name in find_packages(exclude=["tests", "tests.*"])
}
# Each extra is a file, so that it can also be added to an install that has no TensorFlow.
extras = "benchmark dev documents gpu jax notebook serve tables teacher torch transformers vectors"
setup(
    packages=list(folders),
    package_dir=folders,
    install_requires=requirements("tensorflow.txt"),
    extras_require={name: requirements(f"{name}.txt") for name in extras.split()},
)
