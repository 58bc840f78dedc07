"""The files that names, patterns and folders stand for, and the columns in their folders' names."""

import errno
import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote

from oxcart.data.reading.advice import FormatError, Notify, TableWarning
from oxcart.text import listed

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_PACKED = r"(?:\.(?:gz|gzip|bz2|xz|zstd?|zip))?"
_TABLE = (
    rf"(?i)(.*)\.(?:csv|tsv|tab|parquet|pq|arrow|feather|ipc|jsonl|ndjson|xls[xmb]?|ods){_PACKED}"
)
_BACKUP = r"(?i).*(\.(bak|backup|bk|old|orig|te?mp|swp|save|crc|crdownload)|~)"
# From the likeliest to hold a table. Beside a CSV file, JSON is usually a model or metadata.
_TABLE_NAMES = (_TABLE, rf"(?i).*\.(data?|zip){_PACKED}", r"(?i)(?!readme|licen[cs]e).*")
_NO_TABLE = (
    r"(?i)(readme|licen[cs]e).*|model.*\.json"
    r"|.*\.(md|rst|pdf|docx?|png|jpe?g|svg|html?|py|r|ipynb|sh|sql|ya?ml|toml|log|onnx|pkl)"
)
# These formats keep replaced files beside the current ones, and only their logs tell them apart.
_LOGS = {
    "_delta_log": "Delta Lake",
    "metadata/*.metadata.json": "Iceberg",
    ".hoodie": "Hudi",
    "_spark_metadata": "Spark streaming",
}
_PARTITION = re.compile(r"([^=]+)=(.*)")


@dataclass(frozen=True)
class TablePath:
    """A file, and the columns that its folders give all its rows, as ``country=DE`` does."""

    path: Path
    partition: tuple[tuple[str, str | None], ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def find_files(given: Paths, notify: Notify = lambda _: None) -> list[TablePath]:
    """Each file once. A name that exists is never taken for a pattern."""
    items = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not items:
        raise FormatError("The list of files is empty.")
    if len(found := [item for item in items if isinstance(item, TablePath)]) == len(items):
        return found
    files: list[Path] = []
    folders = []
    for path in (Path(item).expanduser() for item in items):
        if path.is_dir():
            folder, own = path, _in_folder(path, notify)
        elif path.exists():
            folder, own = path.parent, [path]
        else:
            folder = Path(*takewhile(lambda part: glob.escape(part) == part, path.parts))
            own = _matching(path, folder, notify)
        files += sorted(own, key=_natural_order)
        folders.append(os.path.abspath(folder))
    # The folders that all names share only say where the table is.
    levels = zip(*(Path(folder).parts for folder in folders), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    once = {file.resolve(): file for file in files}.values()
    return [TablePath(file, _partition(file, shared)) for file in once]


def tables_among(names: Iterable[str]) -> list[str]:
    """Those of a folder's or an archive's files that are most likely to be tables."""
    shown = {name: PurePath(name).name for name in names}
    shown = {name: last for name, last in shown.items() if not _is_hidden(last)}
    shown = {name: last for name, last in shown.items() if not re.fullmatch(_BACKUP, last)}
    groups = ([name for name in shown if re.fullmatch(form, shown[name])] for form in _TABLE_NAMES)
    return next(filter(None, groups), [])


def _in_folder(folder: Path, notify: Notify) -> list[Path]:
    _refuse_logs([folder])
    entries = list(_entries(folder))
    tables = tables_among(str(entry) for entry in entries if entry.is_file())
    if not tables:
        raise FormatError(f"The folder {folder} holds no table. For those below it, use **.")
    stems: dict[str, str] = {}
    for name in tables:
        if (parts := re.fullmatch(_TABLE, name)) and stems.setdefault(parts[1], name) != name:
            raise FormatError(
                f"{stems[parts[1]]} and {name} may be one table in two forms. "
                "List the files to read, or give a pattern."
            )
    files = list(map(Path, tables))
    others = set(entries).difference(files)
    _note_passed_over([it for it in others if not re.fullmatch(_NO_TABLE, it.name)], notify)
    return files


def _entries(folder: Path) -> Iterator[Path]:
    """What a folder holds, with the content of each partition's folder in place of that."""
    entries = list(folder.iterdir())
    # Beside a table, a folder such as lr=0.1 is no partition of it.
    tables = (it for it in entries if re.fullmatch(_TABLE, it.name) and not _is_hidden(it.name))
    has_table = any(it.is_file() and it.stat().st_size for it in tables)
    for entry in entries:
        is_partition = _PARTITION.fullmatch(entry.name) and entry.is_dir()
        if is_partition and not (has_table or entry.is_symlink()):
            yield from _entries(entry)
        elif not _is_hidden(entry.name):
            yield entry


def _matching(pattern: Path, folder: Path, notify: Notify) -> list[Path]:
    files = [Path(it) for it in glob.glob(str(pattern), recursive=True) if os.path.isfile(it)]
    if not files:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(pattern))
    _refuse_logs({file.parent for file in files})

    def is_bookkeeping(file: Path) -> bool:
        """Spark and its kin leave files such as _SUCCESS, and unfinished parts in _temporary."""
        is_marker = _is_hidden(file.name) and not file.suffix
        return is_marker or "_temporary" in file.relative_to(folder).parts

    files = [file for file in files if not is_bookkeeping(file)] or files
    # jan.csv.1 is a copy of jan.csv, if that is there too.
    tables = {file for file in files if re.fullmatch(_TABLE, file.name)}
    current = [file for file in files if file.with_suffix("") not in tables]
    current = [file for file in current if not re.fullmatch(_BACKUP, file.name)] or current
    _note_passed_over(set(files).difference(current), notify)
    return current


def _note_passed_over(paths: Iterable[Path], notify: Notify) -> None:
    if names := sorted(map(str, paths), key=_natural_order):
        notify(TableWarning(f"Passed over {listed(names)}. To read such a file, name it."))


def _refuse_logs(folders: Iterable[Path]) -> None:
    for folder in {above for own in map(Path.resolve, folders) for above in (own, *own.parents)}:
        for log, name in _LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise FormatError(
                    f"{folder} is a table of {name}, whose folder may also hold rows that were "
                    "replaced or deleted. Save its current rows as Parquet, and read that."
                )


def _partition(file: Path, shared: int) -> tuple[tuple[str, str | None], ...]:
    found = filter(None, map(_PARTITION.fullmatch, Path(os.path.abspath(file)).parts[shared:-1]))
    return tuple(
        (unquote(it[1]), None if it[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(it[2]))
        for it in found
    )


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$"))


def _natural_order(path: Path | str) -> list[str]:
    """Sorts part-2 before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
