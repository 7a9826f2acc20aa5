"""This module stores the items that runs have judged, in Parquet files named by their hashes."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from evalcluster.disk_list import DiskList
from evalcluster.items import Item
from evalcluster.paths import OutputPath
from evalcluster.store.files import open_parquet, write_tables
from evalcluster.store.schemas import ITEMS, item_of, item_row

_ITEMS_AT_ONCE = 4096
_ITEMS_READ_AT_ONCE = 1024
_ADDED = ("columns", "draw_chance", "textless")
_IN_EVERY_FORMAT = [name for name in ITEMS.names if name not in _ADDED]


def write_items(file: OutputPath, items: Sequence[Item]) -> None:
    starts = range(0, len(items), _ITEMS_AT_ONCE)
    chunks = (items[start : start + _ITEMS_AT_ONCE] for start in starts)
    tables = (pa.Table.from_pylist(list(map(item_row, chunk)), ITEMS) for chunk in chunks)
    write_tables(file, ITEMS, tables)


def read_items(file: OutputPath) -> Sequence[Item]:
    # A full temporary folder must not be reported as damage to the file, as `open_parquet` would.
    return DiskList(_items_in(file))


def _items_in(file: OutputPath) -> Iterator[Item]:
    with open_parquet(file, _IN_EVERY_FORMAT) as parquet:
        for group in range(parquet.num_row_groups):
            for batch in parquet.iter_batches(_ITEMS_READ_AT_ONCE, [group], use_threads=False):
                yield from map(item_of, batch.to_pylist())
