"""The files that names, patterns and folders stand for."""

import errno
import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from oxcart.data.reading.advice import FormatError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Beside tables, a .json file is usually a model or metadata, and a .txt file a description.
_TABLE_NAMES = (
    r"(?i).*\.(csv|tsv|tab|parquet|pq|arrow|feather|ipc|jsonl|ndjson|xls[xmb]?|ods)(\.\w+)?",
    r"(?i).*\.(data?|zip)(\.\w+)?",
    r"(?i)(?!readme|licen[cs]e).*",
)


def find_files(given: Paths) -> list[Path]:
    """Each file once. A name that exists is never taken for a pattern."""
    files: list[Path] = []
    for item in [given] if isinstance(given, str | os.PathLike) else given:
        path = Path(item).expanduser()
        if path.is_dir():
            names = tables_among(file.name for file in path.iterdir() if file.is_file())
            if not names:
                raise FormatError(f"The folder {path} holds no table. For those below it, use **.")
            names = [os.path.join(path, name) for name in names]
        elif path.exists():
            names = [str(path)]
        elif not (names := list(filter(os.path.isfile, glob.glob(str(path), recursive=True)))):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        files += map(Path, sorted(names, key=_natural_order))
    if not files:
        raise FormatError("The list of files is empty.")
    return list({file.resolve(): file for file in files}.values())


def tables_among(names: Iterable[str]) -> list[str]:
    """Those of a folder's or an archive's files that are most likely to be tables."""
    shown = {name: PurePath(name).name for name in names}
    shown = {name: last for name, last in shown.items() if not last.startswith((".", "_", "~$"))}
    groups = ([name for name in shown if re.fullmatch(form, shown[name])] for form in _TABLE_NAMES)
    return next(filter(None, groups), [])


def _natural_order(name: str) -> list[str]:
    """Sorts part-2 before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
