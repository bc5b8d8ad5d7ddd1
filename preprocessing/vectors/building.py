"""Cased vectors that stand in for GloVe 840B: lower-case GloVe beside a public model's input table.

word -> [GloVe of its lower case, or zeros; the mean of its pieces' rows, reduced by PCA]
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from spanreader import hub, storage
from spanreader.errors import UserError
from spanreader.extras import requiring_extra
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import reporting_read_errors
from spanreader.preprocessing.text.tokens import TOKENIZERS, TokenTable
from spanreader.preprocessing.vectors.reading import read_vectors
from spanreader.preprocessing.vectors.vocabulary import fold

log = logging.getLogger(__name__)

MODEL = "FacebookAI/roberta-base"
SIZE = 300
_LENGTH = 5.0  # of the model's part: about that of GloVe's
_FITTED_WORDS = 30_000  # the most frequent spellings, over which the PCA is fitted
_BLOCK = 10_000  # words at once

_Embed = Callable[[Sequence[str]], np.ndarray]


def built_vectors(
    glove: Path,
    train_file: Path,
    cache_dir: storage.PathLike | None,
    size: int = SIZE,
    more: Sequence[Path] = (),
) -> Path:
    """`write_vectors`'s file, built once and kept in the cache."""
    digests = []
    for source in (glove, train_file, *more):
        with reporting_read_errors(source):
            digests.append(storage.file_digest(source))
    key = storage.digest([MODEL, hub.commit_of(MODEL), digests])
    folder = storage.cache_folder(cache_dir) / "vectors" / key[:24]
    if not (path := folder / f"built.{size}d.txt").exists():
        write_vectors(path, glove, train_file, more, size=size)
    return path


def write_vectors(
    path: Path,
    glove: Path,
    train_file: Path,
    more: Sequence[Path] = (),
    model: str = MODEL,
    size: int = SIZE,
) -> None:
    """Writes GloVe's words, then the spellings of `train_file` and of `more`, in GloVe's layout.

    `more` only adds lines, so a reader that was trained without it can take them later.
    """
    embed = _piece_means(model)
    known, glove_vectors = read_vectors(glove, set(), frequent=2**62)
    if (width := size - glove_vectors.shape[1]) < 1:
        raise UserError(f"Built vectors must be wider than those of {glove}. Raise the size.")
    rows = {word: row for row, word in enumerate(known)}
    glove_vectors = np.pad(glove_vectors, [(0, 1), (0, 0)])  # row -1 is zeros

    frequent = _spellings(train_file)
    centre, axes = _principal_axes(embed(frequent[:_FITTED_WORDS]), width)
    words = list(dict.fromkeys([*known, *frequent, *(x for f in more for x in _spellings(f))]))
    line = "%s" + " %.3f" * (glove_vectors.shape[1] + axes.shape[1]) + "\n"
    with storage.replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        for first in range(0, len(words), _BLOCK):
            block = words[first : first + _BLOCK]
            reduced = (embed(block) - centre) @ axes
            reduced *= _LENGTH / np.linalg.norm(reduced, axis=1, keepdims=True).clip(1e-12)
            found = [rows.get(word, rows.get(fold(word), -1)) for word in block]
            vectors = np.hstack([glove_vectors[found], reduced])
            file.writelines(line % (x, *v) for x, v in zip(block, vectors.tolist(), strict=True))
    log.info("Wrote %s: %s words of %d dimensions.", path, f"{len(words):,}", vectors.shape[1])


def _spellings(data_file: Path) -> list[str]:
    """Its tokens under every tokenizer, the most frequent first."""
    texts = [text for x in read_examples(data_file) for text in (x.passage, x.question)]
    counts: Counter[str] = Counter()
    for tokenizer in TOKENIZERS:
        table = TokenTable.of(texts, tokenizer)
        uses = np.bincount(table.arrays["forms"]).tolist()
        counts |= dict(zip(table.forms[1:], uses[1:], strict=True))
    # A lone surrogate, which JSON can hold, cannot be written as UTF-8.
    return [form for form, _ in counts.most_common() if not "\ud800" <= form[0] <= "\udfff"]


def _principal_axes(points: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    centre = points.mean(axis=0)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1][:, ::-1][:, :width]
    # An axis's sign is arbitrary, and would differ from one LAPACK to the next.
    return centre, axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])


def _piece_means(model: str) -> _Embed:
    with requiring_extra("vectors", "Building vectors"):
        import safetensors
        import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(hub.model_file(model, "tokenizer.json")))
    with safetensors.safe_open(hub.model_file(model, "model.safetensors"), "np") as weights:
        names = [name for name in weights.keys() if name.endswith("word_embeddings.weight")]  # noqa: SIM118
        if not names:
            raise UserError(f"{model} has no table of word embeddings. Name a model like BERT.")
        table = weights.get_tensor(names[0]).astype(np.float64)

    def embed(words: Sequence[str]) -> np.ndarray:
        # With a leading space, a word has the pieces that it has within a sentence.
        encoded = tokenizer.encode_batch([f" {word}" for word in words], add_special_tokens=False)
        return np.stack([table[x.ids].sum(axis=0) / max(1, len(x.ids)) for x in encoded])

    return embed
