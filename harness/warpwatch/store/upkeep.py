"""Verify, compact and merge stores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from warpwatch.errors import UsageError
from warpwatch.store import compaction, files, reading
from warpwatch.store.columns import ID
from warpwatch.store.tables import Store


@dataclass(frozen=True)
class Damage:
    file: Path
    reason: str
    moved_to: Path | None = None  # None when it could not be moved, or is another store's


@dataclass(frozen=True)
class Verification:
    files: int
    rows: dict[str, int]
    damaged: tuple[Damage, ...]


@dataclass(frozen=True)
class Compaction:
    files_before: int
    files_after: int
    damaged: tuple[Damage, ...]


@dataclass(frozen=True)
class Merge:
    added: dict[str, int]
    damaged: tuple[Damage, ...]


def verify(store: Store) -> Verification:
    """Check every byte of every file, and set the damaged files aside."""
    count, rows = 0, {}
    damaged: list[Damage] = []

    def set_aside(path: Path, reason: str) -> None:
        damaged.append(Damage(path, reason, _set_aside(path)))

    for folder in files.table_folders(store.path):
        sound = [np.asarray(table[ID]) for table in reading.each_file(folder, files.read_verified, set_aside)]
        count += len(sound)
        rows[folder.name] = len(np.unique(np.concatenate(sound))) if sound else 0
    return Verification(count, rows, tuple(damaged))


def compact(store: Store) -> Compaction:
    """Set the damaged files aside, and join the small ones."""
    checked = verify(store)
    folders = files.table_folders(store.path)
    with files.writing_to(store.path):
        for folder in folders:
            with compaction.compaction_lock(folder, wait=True):
                compaction.compact(folder)
                compaction.remove_abandoned(folder)
    return Compaction(checked.files, sum(len(files.table_files(folder)) for folder in folders), checked.damaged)


def merge(store: Store, others: list[Store]) -> Merge:
    """Add the rows that `store` lacks. The others are only read; a merge that was cut short can be run again."""
    for other in others:
        if not other.exists():
            raise UsageError(f"There is no store at {other.path}. Name the folder that holds {files.FOLDER}.")
    added: dict[str, int] = {}
    damaged: list[Damage] = []
    for folder in (folder for other in others for folder in files.table_folders(other.path)):
        target = files.tables_folder(store.path) / folder.name
        known = np.sort(reading.stored_ids(target))
        added.setdefault(folder.name, 0)
        sound = reading.each_file(folder, files.read_verified, lambda path, why: damaged.append(Damage(path, why)))
        for batch in _batches(sound):
            table = compaction.union(batch)
            ids = table[ID].to_numpy()
            new = np.flatnonzero(np.searchsorted(known, ids, "left") == np.searchsorted(known, ids, "right"))
            if len(new):
                with files.writing_to(store.path):
                    files.write_tables([(target, table.take(new))])
                    compaction.tidy(target)
                known = np.sort(np.concatenate([known, np.sort(ids[new])]), kind="stable")
                added[folder.name] += len(new)
    return Merge(added, tuple(damaged))


def _batches(tables: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    batch: list[pa.Table] = []
    for table in tables:
        batch.append(table)
        if len(batch) >= compaction.STEP_FILES or sum(map(len, batch)) >= compaction.STEP_ROWS // 2:
            yield batch
            batch = []
    if batch:
        yield batch


def _set_aside(path: Path) -> Path | None:
    target = path.parent.parent / files.DAMAGED / f"{path.parent.name}-{path.name}.damaged"
    try:
        target.parent.mkdir(exist_ok=True)
        return path.replace(target)
    except OSError:
        return None
