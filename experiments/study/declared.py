"""The runs, ensembles and finished systems that a study file declares."""

import graphlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spanreader.errors import UserError, naming_flags, option
from spanreader.experiments.published import PUBLISHED, REPORTS
from spanreader.experiments.study.records import RESULTS
from spanreader.experiments.study.study_file import (
    OURS,
    UNTRAINED,
    Entry,
    nearest,
    read_entries,
)
from spanreader.models.config import Config
from spanreader.models.parts import CLASS_KEYS
from spanreader.models.presets import PRESETS, preset
from spanreader.preprocessing.formats.columns import Columns
from spanreader.storage import PathLike
from spanreader.training.fine_tuning import fine_tuning_config
from spanreader.training.schedule import Budget

READER_KEYS = ("init_from", "teacher")
_SHIPPED_WIDTH = 200


@dataclass(frozen=True)
class Files:
    """What is unset is downloaded; validation is then a part of train."""

    train_file: Path | None = None
    validation_file: Path | None = None
    data_file: Path | None = None
    glove: Sequence[str] = ()
    columns: Mapping[str, str] | None = None
    labels: Sequence[Path] = ()


@dataclass(frozen=True)
class Experiment:
    """One run: an entry at one point of its grid, with one seed."""

    name: str
    entry: str
    variant: str  # the name without the seed
    swept: dict[str, Any]  # the point of the grid
    config: Config
    budget: Budget
    files: Files
    main: str  # the rule that picks its spans: "search" or "argmax"
    # What else decides the weights, by name: built `vectors`, `labels`, readers and classes.
    recipe: dict[str, str] = field(default_factory=dict)
    about_minutes: float | None = None
    evaluations: int = 6
    dev_words: bool = True  # whether built vectors are added for the words that only dev has
    row: str | None = None  # of `published.py`
    against: str | None = None  # the entry from which this one takes a piece away
    trial: bool = False  # shown by its validation score, unless that gets it chosen
    claim: str = ""  # what a report says of the change
    predicts: str | None = None  # the claim as `ablations.verdict` can test it

    @property
    def vectors(self) -> str:
        """One of "glove", "built" and "shipped"."""
        return self.recipe.get("vectors", "glove")

    @property
    def classes(self) -> dict[str, str]:
        """The user's own code, as "module:Class" by key."""
        return {key: target for key, target in self.recipe.items() if key in CLASS_KEYS}

    def glove_file(self, required: bool = True) -> Path | None:
        """The file whose name gives the right width, or else none. None means the official one."""
        if self.vectors == "shipped":
            return None
        size = 100 if self.vectors == "built" else self.config.glove_size
        for pattern in (rf".*\b{size}d\b", r"(?!.*\b\d+d\b)"):
            for file in self.files.glove:
                if re.match(pattern, Path(file).name):
                    return Path(file).expanduser()
        if self.files.glove and required:
            raise UserError(
                f"{self.name} needs {size}d vectors. Add a *.{size}d.* file to {option('glove')}, "
                "or change its glove_size."
            )
        return None

    @property
    def tags(self) -> dict[str, Any]:
        """What places it in the tables. They may change without a new run."""
        keys = ("entry", "variant", "swept", "row", "against", "trial", "claim", "predicts")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Untrained:
    """An entry that is only scored."""

    name: str
    files: Files
    against: str | None
    row: str | None

    @property
    def tags(self) -> dict[str, Any]:
        return {"entry": self.name, "variant": self.name, "row": self.row, "against": self.against}


@dataclass(frozen=True)
class Ensemble(Untrained):
    members: list[str]
    weighted: bool  # by validation F1


@dataclass(frozen=True)
class Finished(Untrained):
    """A system that was made elsewhere."""

    kind: str  # "reader", for all that `Reader.load` opens, or "predictions"
    source: str


Declared = Experiment | Ensemble | Finished


class Study:
    """`files` replace those that the entries name."""

    def __init__(self, file: PathLike | None = None, **files: Any) -> None:
        self.file = Path(OURS if file is None else file).expanduser()
        self.is_ours = self.file.resolve() == OURS.resolve()
        folder, name = self.file.parent, self.file.stem
        self.results_dir = RESULTS if self.is_ours else folder / "results" / name
        self.runs_dir = Path("runs", name) if self.is_ours else folder / "runs" / name

        self._entries, self._given = read_entries(self.file), files
        self._names = {x: [run for run, *_ in self._runs(x)] for x in self._entries}
        self.declared: dict[str, Declared] = {}
        for entry in self._entries:
            try:
                with naming_flags(False):
                    self._declare(entry)
            except UserError as error:
                raise UserError(f"{self.file}, [{entry}]: {error}") from None
        try:
            graphlib.TopologicalSorter({x: self.needs(x) for x in self.declared}).prepare()
        except graphlib.CycleError as error:
            circle = " and ".join(dict.fromkeys(error.args[1]))
            raise UserError(f"{self.file}: {circle} start from each other. Change one.") from None

    @property
    def runs(self) -> list[Experiment]:
        return [each for each in self.declared.values() if isinstance(each, Experiment)]

    @property
    def own_data_files(self) -> set[Path]:
        """Those that the study file itself names."""
        return {self._data_path(x["data_file"]) for x in self._entries.values() if "data_file" in x}

    def named(self, name: str) -> list[str]:
        """The runs that a name stands for: an entry's, a variant's seeds, or a single one."""
        everything = [run for runs in self._names.values() for run in runs]
        found = [run for run in everything if name in (run, run.rpartition("-seed=")[0])]
        if found := self._names.get(name, found):
            return found
        raise UserError(f"There is no experiment {name!r}. {nearest(name, self._entries)}")

    def needs(self, name: str) -> list[str]:
        """What must be finished first."""
        if isinstance(each := self.declared[name], Ensemble):
            return each.members
        if isinstance(each, Finished):
            return []
        sources = (each.recipe.get(key) for key in READER_KEYS)
        return [source for source in sources if source and self.trains(source)]

    def trains(self, name: str) -> bool:
        """Whether the name is that of one of this study's runs."""
        return isinstance(self.declared.get(name), Experiment)

    def beside(self, name: str) -> str:
        """The file of that name beside the study, if there is one."""
        path = self.file.parent / Path(name).expanduser()
        return str(path) if path.exists() else name

    def _runs(self, name: str) -> Iterator[tuple[str, str, dict[str, Any], int]]:
        """Each run's name, variant, point of the grid, and seed."""
        entry = self._entries[name] if _trains(self._entries[name]) else {"grid": {}}
        for values in itertools.product(*entry["grid"].values()):
            swept = dict(zip(entry["grid"], values, strict=True))
            variant = "-".join([name, *(f"{key}={x}".lower() for key, x in swept.items())])
            for seed in entry.get("seeds", [entry.get("seed", 0)]):
                yield variant + f"-seed={seed}" * ("seeds" in entry), variant, swept, seed

    def _declare(self, name: str) -> None:
        entry = self._entries[name]
        against = None if entry.get("against") == name else entry.get("against")
        if against is not None and against not in self._entries:
            remedy = nearest(against, self._entries)
            raise UserError(f"against names no entry {against!r}. {remedy}")
        if not _trains(entry):
            self.declared[name] = self._untrained(name, entry, against)
            return
        keys = {"about_minutes", "evaluations", "dev_words", "claim", "predicts"}
        optional: Entry = {key: entry[key] for key in entry.keys() & keys} | {
            "against": against,
            "row": entry.get("row", name if self.is_ours and name in PUBLISHED else None),
            "trial": entry.get("trial", False) or bool(entry["grid"]),
        }
        for run, variant, swept, seed in self._runs(name):
            config = self._config(entry, entry["settings"] | swept | {"seed": seed})
            limits = [entry.get(key) for key in ("epochs", "steps", "minutes")]
            usual = PRESETS.get(config.preset, PRESETS["sos"]).epochs
            budget = Budget(*limits) if any(limits) else Budget(epochs=usual)
            main = "argmax" if self.is_ours and config.preset in REPORTS else "search"
            files, recipe = self._files(entry), self._recipe(entry, config)
            self.declared[run] = Experiment(
                run, name, variant, swept, config, budget, files, main, recipe, **optional
            )

    def _untrained(self, name: str, entry: Entry, against: str | None) -> Ensemble | Finished:
        common = (name, self._files(entry), against, entry.get("row"))
        if "members" not in entry:
            if "reader" in entry:
                return Finished(*common, "reader", self.beside(entry["reader"]))
            return Finished(*common, "predictions", str(self._data_path(entry["predictions"])))
        members = [run for member in entry["members"] for run in self.named(member)]
        homes = [self._entries[x] for x, runs in self._names.items() if {*runs} & {*members}]
        for kind in (kind for home in homes for kind in home.keys() & UNTRAINED):
            raise UserError(f"members names {UNTRAINED[kind][0]}. Name entries that train.")
        if len({self._files(home).data_file for home in homes}) > 1:
            raise UserError("members are scored on different files. Give them one data_file.")
        files = self._files(homes[0])
        return Ensemble(name, files, against, None, members, entry.get("weighted", False))

    def _config(self, entry: Entry, settings: dict[str, Any]) -> Config:
        if entry.get("vectors") == "shipped":
            settings["glove_size"] = _SHIPPED_WIDTH
        if "preset" in entry:
            return preset(entry["preset"], **settings)
        if "init_from" not in entry or self._reader(entry["init_from"]) is None:
            raise UserError('preset is missing. Add one, such as preset = "sos", or use like.')
        return fine_tuning_config(self.beside(str(self._reader(entry["init_from"]))), **settings)

    def _recipe(self, entry: Entry, config: Config) -> dict[str, str]:
        recipe = {"vectors": entry["vectors"]} if entry.get("vectors", "glove") != "glove" else {}
        if "labels" in entry:
            recipe["labels"] = ",".join(Path(file).name for file in entry["labels"])
        for key, setting in CLASS_KEYS.items():
            if getattr(config, setting) == "custom":
                if key not in entry:
                    raise UserError(f'A custom {setting} needs {key} = "module:Class".')
                recipe[key] = entry[key]
        for key in entry.keys() & READER_KEYS:
            if reader := self._reader(source := entry[key]):
                recipe[key] = reader
                continue
            runs = self._names.get(source, [source])
            if "seeds" in self._entries.get(source, {}):  # Each seed goes on from its own.
                runs = [run for run in runs if run.endswith(f"-seed={config.seed}")]
            if len(runs) != 1 or not _trains(self._entries.get(source, {})):
                raise UserError(
                    f"{key} = {source!r} is not one run of this seed. Name one in full."
                )
            recipe[key] = runs[0]
        return recipe

    def _reader(self, source: str) -> str | None:
        """The finished reader that `init_from` or `teacher` names. None for a run of this study."""
        if source in self._entries:
            return self._entries[source].get("reader")
        return None if any(source in runs for runs in self._names.values()) else source

    def _files(self, entry: Entry) -> Files:
        keys = entry.keys() & {"train_file", "validation_file", "data_file"}
        named: dict[str, Any] = {key: self._data_path(entry[key]) for key in keys}
        glove = entry.get("glove", [])
        named["glove"] = [self.beside(x) for x in ([glove] if isinstance(glove, str) else glove)]
        named["labels"] = [self._data_path(name) for name in entry.get("labels", [])]
        Columns(entry.get("columns"))  # which checks them
        return Files(**named | self._given, columns=entry.get("columns"))

    def _data_path(self, name: str) -> Path:
        is_release = re.fullmatch(r"squad-\d\.\d", name)
        return Path(name) if is_release else self.file.parent / Path(name).expanduser()


def _trains(entry: Entry) -> bool:
    return entry.keys().isdisjoint(UNTRAINED)
