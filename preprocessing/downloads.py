"""Fetches the official SQuAD and GloVe files into the cache."""

import logging
from dataclasses import dataclass
from pathlib import Path

from spanreader import storage
from spanreader.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    flag: str  # with which a user names a copy instead


_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
OFFICIAL = {
    "train": Download(
        f"{_SQUAD}/train-v1.1.json",
        "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
        "--train_file",
    ),
    "dev": Download(
        f"{_SQUAD}/dev-v1.1.json",
        "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
        "--data_file",
    ),
    "glove": Download(
        "https://nlp.stanford.edu/data/glove.6B.zip",
        "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
        "--glove",
    ),
}


def given_or_official(
    path: storage.PathLike | None, name: str, cache_dir: storage.PathLike | None = None
) -> Path:
    if path is not None:
        return Path(path).expanduser()
    return fetch(OFFICIAL[name], storage.cache_folder(cache_dir) / "downloads")


def fetch(download: Download, folder: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    target = folder / download.url.rsplit("/", 1)[-1]
    if not target.exists():
        log.info("Fetching %s into %s.", download.url, folder)
    try:
        pooch.retrieve(download.url, download.sha256, target.name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        cause = "its digest is wrong" if "SHA256" in str(error) else type(error).__name__
        raise UserError(
            f"Cannot fetch {download.url} ({cause}). Save that file as {target}, "
            f"or name a copy with {download.flag}."
        ) from None
    return target
