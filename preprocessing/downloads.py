"""Fetches the official SQuAD and GloVe files into the cache."""

import logging
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra
from spanreader.preprocessing.vectors.shipped import SHIPPED, shipped_vectors_file

log = logging.getLogger(__name__)

PAUSES = (0, 2, 8)  # seconds before each round of the addresses


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    flag: str  # with which a user names a copy instead
    hub_sha256: str | None = None  # of the authors' copy in `_HUB_REPOSITORY`, if there is one

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]


_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_GLOVE = "https://nlp.stanford.edu/data"
_HUB_REPOSITORY = "stanfordnlp/glove"
OFFICIAL = {
    "train": Download(
        f"{_SQUAD}/train-v1.1.json",
        "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
        "train_file",
    ),
    "dev": Download(
        f"{_SQUAD}/dev-v1.1.json",
        "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
        "data_file",
    ),
    "train-2.0": Download(
        f"{_SQUAD}/train-v2.0.json",
        "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
        "train_file",
    ),
    "dev-2.0": Download(
        f"{_SQUAD}/dev-v2.0.json",
        "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
        "data_file",
    ),
    "glove": Download(
        f"{_GLOVE}/glove.6B.zip",
        "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
        "glove",
        "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
    ),
    "glove-840B": Download(
        f"{_GLOVE}/glove.840B.300d.zip",
        "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
        "glove",
        "f47355dd5b267bd10f08671e513790690233c76a9ffd73aa915d78f894a8912e",
    ),
}
# What a user may write in place of a path, and its key in `OFFICIAL`.
_NAMES = {
    "train": {"squad-1.1": "train", "squad-2.0": "train-2.0"},
    "dev": {"squad-1.1": "dev", "squad-2.0": "dev-2.0"},
    "glove": {f"6B.{width}d": "glove" for width in (50, 100, 200, 300)}
    | {"840B.300d": "glove-840B"},
}


class _WrongDigestError(Exception):
    pass


def given_or_official(
    path: storage.PathLike | None, name: str, cache_dir: storage.PathLike | None = None
) -> Path:
    """`name` is "train", "dev" or "glove". `path` may also name a release, as "squad-2.0" does."""
    if name == "glove" and path == SHIPPED and not Path(SHIPPED).is_file():
        return shipped_vectors_file(cache_dir)
    if path is not None:
        if not _is_release(path, name):
            return Path(path).expanduser()
        name = _NAMES[name][str(path)]
    return fetch(OFFICIAL[name], storage.cache_folder(cache_dir) / "downloads")


def glove_width(name_or_path: storage.PathLike | None) -> int | None:
    """300 for "6B.300d". None for a path."""
    if name_or_path is None or not _is_release(name_or_path, "glove"):
        return None
    return int(str(name_or_path).partition(".")[2].removesuffix("d"))


def _is_release(path: storage.PathLike, name: str) -> bool:
    return str(path) in _NAMES[name] and not Path(path).is_file()


def fetch(download: Download, folder: Path) -> Path:
    target = folder / download.name
    if target.exists() and storage.file_digest(target) in (download.sha256, download.hub_sha256):
        return target
    sources = {download.url: _from_url}
    if download.hub_sha256:
        sources[f"{_HUB_REPOSITORY} on the Hugging Face hub"] = _from_hub
    causes = {}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for pause in PAUSES:
            time.sleep(pause if sources else 0)
            for address, get in list(sources.items()):
                log.info("Fetching %s from %s into %s.", download.name, address, folder)
                try:
                    return get(download, Path(scratch)).replace(target)
                except UserError:
                    raise
                except Exception as error:  # the clients' errors share no narrower class
                    causes[address] = _cause(error)
                    # The same gigabytes would come again, and the hub's client has itself retried.
                    if isinstance(error, _WrongDigestError) or get is _from_hub:
                        del sources[address]
    tried = " or ".join(f"{address} ({cause})" for address, cause in causes.items())
    raise UserError(
        f"Cannot fetch {tried}. Save that file as {target}, or name a copy with "
        f"{option(download.flag)}."
    )


def _from_url(download: Download, folder: Path) -> Path:
    with requiring_extra("training", f"Fetching {download.name}"):
        import pooch

    file = folder / "from-url"
    pooch.HTTPDownloader(progressbar=True)(download.url, str(file), None)
    return _checked(file, download.sha256)


def _from_hub(download: Download, folder: Path) -> Path:
    with requiring_extra("training", f"Fetching {download.name}"):
        from huggingface_hub import hf_hub_download

    file = hf_hub_download(_HUB_REPOSITORY, download.name, local_dir=folder, token=False)
    return _checked(Path(file), download.hub_sha256)


def _checked(file: Path, sha256: str | None) -> Path:
    if storage.file_digest(file) != sha256:
        raise _WrongDigestError
    return file


def _cause(error: Exception) -> str:
    if isinstance(error, _WrongDigestError):
        return "its digest is wrong"
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status is not None:
        return f"HTTP {status}"
    return getattr(error, "strerror", None) or type(error).__name__
