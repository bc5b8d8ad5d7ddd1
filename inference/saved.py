"""The saved reader: one file with all that answering needs. `docs/formats.md` describes it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spanreader import storage
from spanreader.errors import UserError
from spanreader.models.config import Config
from spanreader.preprocessing.vocabulary import RESERVED, Vocabulary

if TYPE_CHECKING:
    from spanreader.inference.network import Network
    from spanreader.models.span_model import AttentionFactory, SpanModel

FILE_NAME = "reader.npz"
SHIPPED = "shipped"  # in place of a path: the reader inside the package
SHIPPED_FILE = Path(__file__).with_name("shipped.npz")
_FORMAT, _VERSION = "spanreader reader", 1


@dataclass(frozen=True)
class SavedReader:
    """The file's content. Reading and writing it needs no TensorFlow."""

    config: Config
    words: list[str]
    vectors: np.ndarray
    weights: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: storage.PathLike) -> "SavedReader":
        file = find_reader(path)
        manifest, arrays = storage.read_archive(file)
        storage.check_format(manifest, file, _FORMAT, _VERSION)
        with blaming(file):
            words, vectors = manifest["words"], arrays.pop("vectors")
            if vectors.ndim != 2 or len(vectors) != RESERVED + len(words):
                raise ValueError("the words and the vectors differ in number")
            weights = {name.removeprefix("weights/"): array for name, array in arrays.items()}
            return cls(Config().replace(**manifest["config"]), words, vectors, weights)

    def write(self, path: Path) -> None:
        manifest = {
            "format": _FORMAT,
            "version": _VERSION,
            "config": self.config.to_dict(),
            "words": self.words,
        }
        arrays = {f"weights/{name}": array for name, array in self.weights.items()}
        storage.write_archive(path, manifest, arrays | {"vectors": self.vectors.astype(np.float16)})

    def copy_weights_to(self, model: "SpanModel") -> None:
        """All but the vectors."""
        places = model.named_weights()
        if homeless := self.weights.keys() - places.keys():
            raise ValueError(f"the model has no place for {min(homeless)}")
        for name, weight in places.items():
            weight.assign(self.weights[name].astype(np.float32))


@contextlib.contextmanager
def blaming(file: storage.PathLike) -> Iterator[None]:
    """Turns a fault in a saved reader's content into a one-line error."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{file} does not fit its own settings ({error!r}). Restore it.") from None


def find_reader(path: storage.PathLike) -> Path:
    """`path` is the file, the folder that holds it, or "shipped" where nothing has that name."""
    given = Path(path).expanduser()
    if path == SHIPPED and not given.exists():
        return SHIPPED_FILE
    file = given / FILE_NAME if given.is_dir() else given
    if not file.is_file():
        raise UserError(f"{given} holds no saved reader. Name a folder that train.py has filled.")
    return file


def save_network(network: "Network", path: Path) -> None:
    model = network.model
    weights = {name: weight.numpy() for name, weight in model.named_weights().items()}
    SavedReader(model.config, network.vocabulary.words, model.vectors.numpy(), weights).write(path)


def load_network(path: storage.PathLike, attention: "AttentionFactory | None" = None) -> "Network":
    saved = SavedReader.read(path)

    from spanreader.inference.network import Network
    from spanreader.models.span_model import build_model

    with blaming(find_reader(path)):
        custom = attention if saved.config.attention == "custom" else None
        model = build_model(saved.config, saved.vectors, custom)
        saved.copy_weights_to(model)
        return Network(model, Vocabulary(saved.words))
