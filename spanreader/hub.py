"""Fetches models from the Hugging Face hub, at fixed revisions for those that we name.

A model is written "owner/name" or "owner/name@revision". What is cached opens no connection.
"""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from spanreader.errors import UserError
from spanreader.extras import requiring_extra

log = logging.getLogger(__name__)

PREFIX = "hf://"  # marks a hub model where a path could also stand
REVISIONS = {
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "deepset/tinyroberta-squad2": "12b287c9df677e28b07f0a023850dba68c997dbf",
    "distilbert/distilbert-base-cased-distilled-squad": "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
# Settings, tokenizers and weights. Neither code nor a pickle is ever fetched.
SETTINGS_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "model.safetensors.index.json",
)
WEIGHTS_FILES = ("model.safetensors", "model-*-of-*.safetensors")


def name_and_revision(model: str) -> tuple[str, str]:
    """The revision is the one given, or else the one that we pin, or else "main"."""
    name, _, revision = model.removeprefix(PREFIX).partition("@")
    return name, revision or REVISIONS.get(name, "main")


def commit_of(model: str) -> str:
    """The commit that the model's files come from, which "main" alone would not tell."""
    revision = name_and_revision(model)[1]
    if revision in REVISIONS.values():
        return revision
    return model_file(model, "config.json").parent.name


def model_file(model: str, file: str) -> Path:
    """One file of a hub model, or of a folder that holds a model."""
    if folder := _own_folder(model):
        if not (folder / file).is_file():
            raise UserError(f"{folder} has no {file}. Name a model that has one.")
        return folder / file
    name, revision = name_and_revision(model)
    with _fetching(f"{file} of {name}"):
        from huggingface_hub import hf_hub_download

        if cached := _cached(model, file):
            return cached
        log.warning("Downloading %s of %s from the Hugging Face hub.", file, name)
        return Path(hf_hub_download(name, file, revision=revision))


def model_folder(model: str) -> Path:
    """A folder with the model's settings, tokenizer and weights, for `from_pretrained`."""
    if folder := _own_folder(model):
        return folder
    name, revision = name_and_revision(model)
    with _fetching(name):
        from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download

        settings = _cached(model, "config.json")
        if settings and _is_complete(settings.parent):
            return settings.parent
        log.warning("Downloading %s from the Hugging Face hub.", name)
        # With no network this fails at once, where a download would try again for half a minute.
        get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision), timeout=10)
        for patterns in (SETTINGS_FILES, WEIGHTS_FILES):  # weights last, as `_is_complete` assumes
            place = snapshot_download(name, revision=revision, allow_patterns=list(patterns))
        return Path(place)


def _own_folder(model: str) -> Path | None:
    folder = Path(model).expanduser()
    return folder if not model.startswith(PREFIX) and folder.is_dir() else None


def _cached(model: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    name, revision = name_and_revision(model)
    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _is_complete(folder: Path) -> bool:
    shards = list(folder.glob(WEIGHTS_FILES[1]))  # each is named as in model-00001-of-00003
    has_every_shard = bool(shards) and len(shards) == int(shards[0].stem.rpartition("-")[2])
    has_weights = (folder / WEIGHTS_FILES[0]).exists() or has_every_shard
    return has_weights and any(folder.glob("tokenizer*.json"))


@contextlib.contextmanager
def _fetching(what: str) -> Iterator[None]:
    with requiring_extra("training", "Fetching a model"):
        try:
            yield
        except ModuleNotFoundError:
            raise
        except Exception as error:  # the client's errors and its transport's share no class
            raise UserError(
                f"Cannot fetch {what} ({type(error).__name__}). Check the name and the network, "
                "or name a folder that holds the model."
            ) from None
