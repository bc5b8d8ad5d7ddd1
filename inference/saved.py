"""The saved reader: one file with all that answering needs. `docs/formats.md` describes it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spanreader import storage
from spanreader.errors import UserError
from spanreader.models.config import Config
from spanreader.preprocessing.vocabulary import Vocabulary

if TYPE_CHECKING:
    from spanreader.inference.network import Network
    from spanreader.models.span_model import AttentionFactory

FILE_NAME = "reader.npz"
_FORMAT, _VERSION = "spanreader reader", 1


def save_network(network: "Network", path: Path) -> None:
    manifest = {
        "format": _FORMAT,
        "version": _VERSION,
        "config": network.config.to_dict(),
        "words": network.vocabulary.words,
    }
    arrays = {f"weights/{name}": w.numpy() for name, w in network.model.named_weights().items()}
    arrays["vectors"] = network.model.vectors.numpy().astype(np.float16)
    storage.write_archive(path, manifest, arrays)


def find_reader(path: storage.PathLike) -> Path:
    """`path` is the file, or the folder that holds it."""
    given = Path(path).expanduser()
    file = given / FILE_NAME if given.is_dir() else given
    if not file.is_file():
        raise UserError(f"{given} holds no saved reader. Name a folder that train.py has filled.")
    return file


def load_network(path: storage.PathLike, attention: "AttentionFactory | None" = None) -> "Network":
    file = find_reader(path)
    manifest, arrays = storage.read_archive(file)
    storage.check_format(manifest, file, _FORMAT, _VERSION)

    from spanreader.inference.network import Network
    from spanreader.models.span_model import build_model

    try:
        config = Config().replace(**manifest["config"])
        vocabulary, vectors = Vocabulary(manifest["words"]), arrays.pop("vectors")
        if vectors.ndim != 2 or len(vectors) != len(vocabulary):
            raise ValueError("the words and the vectors differ in number")
        model = build_model(config, vectors, attention if config.attention == "custom" else None)
        for name, weight in model.named_weights().items():
            weight.assign(arrays.pop(f"weights/{name}"))
        if arrays:
            raise ValueError(f"the model has no place for {min(arrays)}")
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{file} does not fit its own settings ({error!r}). Restore it.") from None
    return Network(model, vocabulary)
