"""Writing a file so that a failure leaves the old one as it was."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add ``path`` to an error of the system that names no file, as a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = os.fspath(path)
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces ``path`` when the block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. A device or a pipe
    cannot be replaced, so it is given as it is.
    """
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and stat.S_ISDIR(mode):
        raise IsADirectoryError(f"{os.fspath(path)} is a directory")
    if mode is not None and not stat.S_ISREG(mode):
        with errors_naming(path):
            yield Path(path)
        return

    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}{Path(path).suffix}")
    try:
        # The draft of a private file is private from the start.
        draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with errors_naming(path):
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file at ``path``, whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(content)
