"""From a reader's name, as a user gives it, to its files and to a digest of its content."""

from pathlib import Path

from spanreader import hub, storage
from spanreader.inference.saved import FILE_NAME, files_of, find_reader


def is_transformer(name: storage.PathLike) -> bool:
    """Whether it is "hf://owner/name", or a folder that `save_pretrained` has filled."""
    if isinstance(name, str) and name.startswith(hub.PREFIX):
        return True
    folder = Path(name).expanduser()
    weights = (*hub.WEIGHTS_FILES, "pytorch_model*.bin")
    return not (folder / FILE_NAME).exists() and any(any(folder.glob(x)) for x in weights)


def reader_files(name: storage.PathLike) -> list[Path]:
    """The user's files that make up any kind of reader. No output may replace them."""
    if not is_transformer(name):
        return files_of(name)
    folder, patterns = Path(name).expanduser(), (*hub.SETTINGS_FILES, *hub.WEIGHTS_FILES)
    return sorted({file for pattern in patterns for file in folder.glob(pattern)})


def reader_digest(name: storage.PathLike) -> str:
    """Changes whenever the reader does: it covers a file's content, or a hub model's commit."""
    if not is_transformer(name):
        return storage.file_digest(find_reader(name))
    if str(name).startswith(hub.PREFIX):
        return storage.digest([hub.name_and_revision(str(name))[0], hub.commit_of(str(name))])
    return storage.digest({file.name: storage.file_digest(file) for file in reader_files(name)})
