"""The saved reader: one file with all that answering needs. `docs/formats.md` describes it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spanreader import hub, runtime, storage
from spanreader.errors import UserError
from spanreader.inference.calibration import Calibration
from spanreader.inference.parallel import in_parallel
from spanreader.models.config import Config
from spanreader.models.parts import Parts, check_stored_weights
from spanreader.preprocessing.vectors import shipped
from spanreader.preprocessing.vectors.shipped import SHIPPED, SHIPPED_FILE
from spanreader.preprocessing.vectors.vocabulary import RESERVED

if TYPE_CHECKING:
    from spanreader.models.span_model import SpanModel

FILE_NAME = "reader.npz"
TRAINED_FOLDER = Path(__file__).with_name("trained")
TRAINED_NAMES = tuple(sorted(file.stem for file in TRAINED_FOLDER.glob("*.npz")))
_FORMAT, _VERSION = "spanreader reader", 3
_FEWEST_TO_ROUND = 1000


@dataclass(frozen=True)
class SavedReader:
    """The file's content. Reading and writing it needs no TensorFlow."""

    config: Config
    words: list[str]
    vectors: np.ndarray
    weights: dict[str, np.ndarray]
    calibration: Calibration | None = None
    learned_from: Sequence[dict[str, str]] = ()  # each file's flag, name and digest
    graph: bytes | None = None  # ONNX
    int8_graph: bool = False
    record: str | None = None  # names the record that has its training and its scores

    @classmethod
    def read(cls, path: storage.PathLike) -> "SavedReader":
        file = find_reader(path)
        if file.suffix == ".keras":
            raise UserError(
                f"{file} is a Keras model, which has no vocabulary. Load it with Keras, and give "
                "it to Reader.from_model with its encoder."
            )
        if _is_onnx(file):
            from spanreader.inference.backends.onnx_file import read_onnx

            manifest, arrays, graph = read_onnx(file)
        else:
            (manifest, arrays), graph = storage.read_archive(file), None
        storage.check_format(manifest, file, _FORMAT, _VERSION)
        with reporting_damage(file):
            if "shipped_vectors" not in manifest:
                words, vectors = manifest["words"], arrays.pop("vectors")
            elif manifest["shipped_vectors"] == shipped.DIGEST:
                words, vectors = shipped.shipped_vectors()
            else:
                raise UserError("its word vectors are not in this release. Upgrade spanreader.")
            if vectors.ndim != 2 or len(vectors) != RESERVED + len(words):
                raise ValueError("the words and the vectors differ in number")
            if "vector_scales" in arrays:
                vectors = _from_int8(vectors, arrays.pop("vector_scales"))
            calibration = manifest.get("calibration")
            return cls(
                Config().replace(**manifest["config"]),
                words,
                vectors,
                _weights_from(arrays),
                None if calibration is None else Calibration.from_stored(calibration),
                manifest.get("learned_from", ()),
                graph,
                manifest.get("int8_graph", False),
                manifest.get("record"),
            )

    def write(
        self,
        path: Path,
        int8_vectors: bool = False,
        *,
        int8_weights: bool = False,
        share_vectors: bool = False,
    ) -> None:
        """Writes ONNX if the reader has a graph, and otherwise an archive.

        With `share_vectors`, an archive refers to the shipped vectors in place of holding any.
        """
        manifest: dict[str, Any] = {
            "format": _FORMAT,
            "version": _VERSION,
            "config": self.config.to_dict(),
            "calibration": self.calibration and self.calibration._asdict(),
            "learned_from": self.learned_from,
            "int8_graph": self.int8_graph,
            "record": self.record,
        }
        arrays = {}
        for name, array in self.weights.items():
            # Biases and other small weights take little room, and would lose the most.
            if int8_weights and array.ndim > 1 and array.size >= _FEWEST_TO_ROUND:
                inputs = tuple(range(array.ndim - 1))
                array, arrays[f"weight_scales/{name}"] = _to_int8(np.float32(array), inputs, 1e-12)
            arrays[f"weights/{name}"] = array
        if share_vectors and self.graph is None:
            manifest["shipped_vectors"] = shipped.DIGEST
        else:
            manifest["words"], arrays["vectors"] = self.words, self.vectors.astype(np.float16)
            if int8_vectors:
                arrays["vectors"], arrays["vector_scales"] = _to_int8(arrays["vectors"], 1, 1e-4)
        if self.graph is None:
            storage.write_archive(path, manifest, arrays, compressed=int8_weights)
        else:
            from spanreader.inference.backends.onnx_file import write_onnx

            write_onnx(path, manifest, arrays, self.graph)

    def build(self, parts: Parts | None = None) -> "SpanModel":
        runtime.load_keras("A reader that is not exported to ONNX")
        from spanreader.models.span_model import build_model

        parts = (parts or Parts()).used_by(self.config)
        # A stored reader opens with the parts that it was trained with, whatever their faults.
        model = build_model(self.config, self.vectors, parts=parts, check_parts=False)
        self.copy_weights_to(model)
        return model

    def copy_weights_to(self, model: "SpanModel") -> None:
        """Copies every weight but the word vectors."""
        places = model.named_weights()
        check_stored_weights(self.config, places, self.weights)
        if unused := self.weights.keys() - places.keys():
            raise ValueError(f"the model has no place for {min(unused)}")
        for name, weight in places.items():
            weight.assign(self.weights[name].astype(np.float32))


def _to_int8(
    array: Any, axis: int | tuple[int, ...], least_scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and the scales that restore them. The values along `axis` share a scale."""
    scales = np.maximum(np.abs(array).max(axis=axis, keepdims=True) / 127, least_scale)
    return np.rint(array / scales).clip(-127, 127).astype(np.int8), scales


def _weights_from(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    weights = {}
    for member, array in arrays.items():
        if (name := member.removeprefix("weights/")) != member:
            is_rounded = array.dtype == np.int8
            weights[name] = array * arrays[f"weight_scales/{name}"] if is_rounded else array
    return weights


def _from_int8(rounded: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Every start waits for this, so it uses two threads, and float32, which NumPy does faster."""
    vectors, half = np.empty(rounded.shape, np.float16), len(rounded) // 2

    def scale(rows: slice) -> None:
        np.multiply(rounded[rows], scales[rows].astype(np.float32), out=vectors[rows])

    in_parallel(scale, [slice(half), slice(half, None)], 2)
    return vectors


def _is_onnx(file: Path) -> bool:
    """Goes by content, so that a renamed file opens. ONNX starts with the tag of its version."""
    with file.open("rb") as content:
        return content.read(1) == b"\x08"


@contextlib.contextmanager
def reporting_damage(file: storage.PathLike) -> Iterator[None]:
    """Turns a fault in a saved reader's content into a one-line error."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{file} does not fit its own settings ({error!r}). Restore it.") from None


def find_reader(path: storage.PathLike) -> Path:
    """`path` is the file, the folder that holds it, or the name of a reader in the package.

    The user's own reader goes before one of ours that has the same name.
    """
    given = Path(path).expanduser()
    if str(path).startswith(hub.PREFIX):
        raise UserError(f"{path} is a transformer, which can only answer. Name a run folder.")
    file = given / FILE_NAME if given.is_dir() else given
    if path in (SHIPPED, *TRAINED_NAMES) and not given.exists():
        file = SHIPPED_FILE if path == SHIPPED else TRAINED_FOLDER / f"{path}.npz"
    if not file.is_file():
        raise UserError(
            f"{path} holds no saved reader. Name a folder that train.py has filled, a model as "
            f"{hub.PREFIX}owner/name, or one of {', '.join([SHIPPED, *TRAINED_NAMES])}."
        )
    return file


def files_of(path: storage.PathLike) -> list[Path]:
    """A saved reader's file and, if `path` is a run folder, the others that make the run."""
    folder = Path(path).expanduser()
    names = "config.json history.json curves.png checkpoint.npz checkpoint-previous.npz".split()
    return [find_reader(path), *(folder / name for name in names if folder.is_dir())]
