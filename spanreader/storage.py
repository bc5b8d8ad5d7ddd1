"""Writing files so that a crash never leaves half of one, and the archive that holds arrays."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import tempfile
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs

from spanreader.errors import UserError

PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"
_MANIFEST = "manifest.json"
_UNIX = 3  # as a zip file names it


class DamagedFileError(UserError):
    """A stored file exists but cannot be read back."""


def cache_folder(chosen: PathLike | None = None) -> Path:
    default = os.environ.get("SPANREADER_CACHE") or platformdirs.user_cache_dir("spanreader")
    return Path(chosen or default).expanduser()


def file_digest(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: Any) -> str:
    """SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block succeeds.

    A link stays a link, and a FIFO or a device is written through.
    """
    try:
        with (_copying if _is_stream(Path(path)) else _renaming)(Path(path)) as partial:
            yield partial
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextlib.contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    # Writers choose a format by the suffix, so it is that of the name given.
    partial = target.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with open(partial, "rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def _copying(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        partial = Path(folder, path.name)
        yield partial
        with open(partial, "rb") as source, _open_stream(path) as stream:
            shutil.copyfileobj(source, stream)


def _is_stream(path: Path) -> bool:
    try:
        return not stat.S_ISREG(path.stat().st_mode) or _standard_stream(path) is not None
    except FileNotFoundError:
        return False


def _open_stream(path: Path) -> IO[bytes]:
    number = _standard_stream(path)
    return open(path, "wb") if number is None else open(number, "wb", closefd=False)


def _standard_stream(path: Path) -> int | None:
    """1 for `/dev/stdout`. If that leads to a file, opening it anew would wipe what is there."""
    for number in (1, 2):
        with contextlib.suppress(OSError):
            if path.is_symlink() and os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def remove_partial_files(folder: Path) -> None:
    """Clears what a killed process left behind. Only safe while holding the folder's lock."""
    for path in folder.glob(f"{_PARTIAL}*"):
        path.unlink()


def write_json(path: PathLike, value: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def read_json(path: PathLike) -> Any:
    """Reads what `write_json` wrote."""
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise DamagedFileError(f"{path} is damaged ({error}). Restore it.") from None


def write_archive(
    path: PathLike,
    manifest: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    compressed: bool = False,
) -> None:
    """Writes a NumPy `.npz` file with one extra member of JSON.

    No member records the time or the system, so the same content has the same digest.
    """

    def entry(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)
        info.create_system = _UNIX
        info.compress_type = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
        return info

    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(entry(_MANIFEST), json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(entry(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Reads what `write_archive` wrote, checking every member's checksum. Nothing is unpickled."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = dict(json.loads(archive.read(_MANIFEST)))
                arrays = {}
                for name in archive.namelist():
                    if name != _MANIFEST:
                        with archive.open(name) as member:
                            array = np.lib.format.read_array(member, allow_pickle=False)
                            member.read()  # the checksum is verified at the member's end
                        arrays[name.removesuffix(".npy")] = array
        # A flipped bit in a zip or NumPy header surfaces as almost any exception.
        except Exception as error:
            raise DamagedFileError(f"{path} is damaged ({error}). Restore it.") from error
    return manifest, arrays


def check_format(manifest: Mapping[str, Any], path: PathLike, kind: str, newest: int) -> None:
    version = manifest.get("version")
    if manifest.get("format") != kind or not isinstance(version, int):
        raise UserError(f"{path} is not a {kind}. Check the path.")
    if version > newest:
        raise UserError(
            f"{path} is a {kind} of format {version}, and this spanreader reads up to format "
            f"{newest}. Upgrade spanreader."
        )
