"""Where a folder's index lies."""

import errno
import logging
import shutil
import tempfile
import weakref
from pathlib import Path

from spanreader import storage
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


class IndexLocation:
    """`root` may hold the indexes of many folders. `path` is the index of this folder alone."""

    def __init__(self, documents: Path, chosen: PathLike | None) -> None:
        name = storage.digest(str(documents))[:24]
        above = Path(chosen or storage.cache_folder() / "indexes" / name).expanduser().resolve()
        self.root = above / "spanreader-index"
        self.path = self.root / name
        # Release 0.3 kept its index here, and nothing would ever erase deleted text from it.
        shutil.rmtree(above / "spanreader-index-1", ignore_errors=True)
        if self.path.is_dir() and _is_read_only(self.path):
            # Tantivy needs a lock file even to read, and the folder may have changed since.
            log.warning("The index %s is read-only, so a temporary copy is used.", self.path)
            original, self.path = self.path, Path(tempfile.mkdtemp(prefix="spanreader-index-"))
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
            for file in original.glob("*/*"):
                (self.path / file.parent.name).mkdir(exist_ok=True)
                shutil.copyfile(file, self.path / file.parent.name / file.name)


def _is_read_only(folder: Path) -> bool:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.errno in _READ_ONLY
    return False
