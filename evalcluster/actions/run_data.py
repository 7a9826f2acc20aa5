"""This module tells apart the runs that share a folder but read different data.

A folder is named after its data file, so `a/labels.csv` and `b/labels.csv` share one, as do all the
tables that are passed from Python. Such runs share their stored calls, and never their figures.
"""

import hashlib
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalcluster.actions.foreign_files import check_replaceable
from evalcluster.config.own_data import files_of
from evalcluster.errors import UsageError
from evalcluster.keys import digest
from evalcluster.paths import OutputPath
from evalcluster.results import EARLIER_REPORTS_FOLDER, REPORT_FILE
from evalcluster.store.files import copy_file, make_ignored_folder
from evalcluster.store.records import DataIdentity
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store

#: This mapping has the hash of each table that was passed from Python, by its name in `data`.
TableHashes = Mapping[str, str]


class ReportToKeep(NamedTuple):
    """This tuple names a report on other data that a new run would replace, and where it goes."""

    run: StoredRun
    folder: OutputPath

    def keep(self, store: Store) -> str:
        """Copy the report from the top of `output_dir`, and return a sentence that says so."""
        make_ignored_folder(self.folder)
        copy_file(store.output_dir / REPORT_FILE, self.folder / REPORT_FILE)
        return (
            f"Run {self.run.number} in this folder read other data ({describe_data(self.run)}). "
            f"Its report is now {self.folder / REPORT_FILE}, and run={self.run.number} chooses it "
            "for a report or an export. To give data a folder of its own, add name=NAME."
        )


def data_files(benchmarks: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """Return the sources that each benchmark's settings name in `data`, which may be none."""
    found = {name: settings.get("data") for name, settings in benchmarks.items()}
    listed = {
        name: data if isinstance(data, list | tuple) else [data] for name, data in found.items()
    }
    return {name: [s for s in data if isinstance(s, str)] for name, data in listed.items()}


def label_files(settings: Mapping[str, Any]) -> list[str]:
    """Return the files that a benchmark's settings name in `labels_from`."""
    return files_of(settings.get("labels_from"))


def identify_data(
    name: str,
    sources: Sequence[str],
    output_dir: OutputPath,
    tables: TableHashes,
    labels: Sequence[str] = (),
) -> DataIdentity:
    """Return the identity of the data that the benchmark `name` reads from these sources.

    `labels` are the files of its `labels_from`. More labels do not make it other data.
    """
    places = [tables.get(source) or _place(source, output_dir) for source in sources]
    contents = [tables.get(source) or _hash(source) for source in sources]
    return DataIdentity(
        place=digest(sorted(places) or name),
        content=digest(sorted(map(str, contents))) if contents and all(contents) else None,
        labels={_place(file, output_dir): found for file in labels if (found := _hash(file))},
    )


def identify_benchmarks(
    benchmarks: Mapping[str, Mapping[str, Any]], output_dir: OutputPath, tables: TableHashes
) -> dict[str, DataIdentity]:
    """Return the identity of each benchmark that reads the user's data."""
    return {
        name: identify_data(name, sources, output_dir, tables, label_files(benchmarks[name]))
        for name, sources in data_files(benchmarks).items()
    }


def changed_label_file(run: StoredRun, store: Store) -> str | None:
    """Return the name of a file of labels that has changed since a run read it, if there is one."""
    folder = store.output_dir.resolve() if isinstance(store.output_dir, Path) else Path()
    known = {file: was for one in run.manifest.data.values() for file, was in one.labels.items()}
    changed = (file for file, was in known.items() if _hash(str(folder / file)) not in (None, was))
    return next((Path(file).name for file in changed), None)


def runs_on(data: DataIdentity, store: Store) -> tuple[list[StoredRun], bool]:
    """Return the runs that read this data, and whether its files have changed since those runs.

    The runs on these files as they are come first, then those on a copy of them, and only then
    those on the files as they once were.
    """
    known = [(run, one) for run in store.runs() for one in _identities(run, store)]
    same = [(run, one) for run, one in known if data.content and one.content == data.content]
    here = [(run, one) for run, one in known if one.place == data.place]
    unchanged = [(run, one) for run, one in here if None in (one.content, data.content)]
    found = [pair for pair in same if pair in here] or same or unchanged
    return [run for run, _ in found or here], not found


def check_run_is_on(data: DataIdentity, run: StoredRun, store: Store) -> None:
    """Raise a UsageError if a run read neither these files nor a copy of them."""
    if not any(map(data.matches, _identities(run, store))):
        raise UsageError(
            f"Run {run.number} in {store.output_dir} read other data ({describe_data(run)}). To "
            f"use that run, give {shlex.quote(f'output_dir={store.output_dir}')} in place of "
            "data=. For this data's figures, run the sweep on it first."
        )


def report_to_keep(data: Mapping[str, DataIdentity], store: Store) -> ReportToKeep | None:
    """Return the folder's present report, if it covers data that a run on `data` would not."""
    shown = next((run for run in reversed(store.runs()) if run.is_finished), None)
    if not (shown and (store.output_dir / REPORT_FILE).exists()):
        return None
    if all(any(map(one.matches, data.values())) for one in _identities(shown, store)):
        return None
    folder = store.output_dir / EARLIER_REPORTS_FOLDER / str(shown.number)
    check_replaceable([folder / REPORT_FILE])
    return ReportToKeep(shown, folder)


def describe_data(run: StoredRun) -> str:
    """Return the files that a run read, as they were typed, and its other benchmarks' names."""
    sources = data_files(run.manifest.config["benchmark"])
    return ", ".join(dict.fromkeys(one for name in sources for one in sources[name] or [name]))


def _identities(run: StoredRun, store: Store) -> Iterator[DataIdentity]:
    """Yield the identity of each of a run's benchmarks.

    A run that recorded none is known only by its files' names, as seen from the current folder.
    """
    for name, sources in data_files(run.manifest.config["benchmark"]).items():
        places = sorted(_place(source, store.output_dir) for source in sources)
        yield run.manifest.data.get(name) or DataIdentity(place=digest(places or name))


def _place(source: str, output_dir: OutputPath) -> str:
    """Return a file's path from `output_dir`, which moving the two together keeps."""
    file = Path(source).expanduser().resolve()
    return (
        os.path.relpath(file, output_dir.resolve()) if isinstance(output_dir, Path) else str(file)
    )


def _hash(source: str) -> str | None:
    """Return the hash of a file's bytes, or None if the source is not a file that can be read."""
    try:
        if not (path := Path(source).expanduser()).is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
