"""This module lays out a sheet as a CSV file whose texts a spreadsheet leaves as they are."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from evalcluster.benchmarks.table.sheets.layout import cell_parts, shown_texts
from evalcluster.benchmarks.table.sheets.records import SheetRecord, is_reversed
from evalcluster.items import Item
from evalcluster.reporting.export import as_spreadsheet_text

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# A spreadsheet would show such a text as a number, a date or a truth value, in its own spelling.
_CONVERTED = re.compile(
    rf"(?!(0|-?[1-9]\d{{0,10}})\Z)((?=.*\d)([\d\s.,:/()%$\u20ac\u00a3+et-]|[ap]m|{_MONTH})+"
    r"|\s*(true|false)\s*)",
    re.IGNORECASE,
)
_LONGEST_CONVERTED = 40


def sheet_text(
    record: SheetRecord, items: Sequence[Item], rubrics: Mapping[str, str], labels: Sequence[str]
) -> str:
    """Return a sheet's CSV text, with the byte order mark without which Excel garbles UTF-8.

    `rubrics` has the rubrics that replace the items' own, by their columns, and `labels` names the
    empty columns. A text that is too long for one cell goes on in further columns.
    """
    flipped, rows = set(record.flipped), []
    for at in record.drawn:
        item = items[at]
        texts = shown_texts(item, (at in flipped) != is_reversed(item.responses))
        responses = {name: texts.pop(name) for name in list(texts) if name.startswith("response")}
        texts |= {"rubric": item.rubric, **rubrics} | responses
        rows.append({name: cell_parts(text) for name, text in texts.items()})
    columns = [
        (name, part)
        for name in rows[0]
        for part in range(max(name.startswith("response"), *(len(row[name]) for row in rows)))
    ]
    writer = csv.writer(text := io.StringIO())
    names = (f"{name} (part {part + 1})" if part else name for name, part in columns)
    writer.writerow(["id", *names, *labels])
    for at, row in zip(record.drawn, rows, strict=True):
        cells = ("".join(row[name][part : part + 1]) for name, part in columns)
        id = as_spreadsheet_text(record.ids[at])
        writer.writerow([id, *map(_as_cell, cells), *[""] * len(labels)])
    return f"\ufeff{text.getvalue()}"


def _as_cell(text: str) -> str:
    is_converted = len(text) <= _LONGEST_CONVERTED and _CONVERTED.fullmatch(text)
    return f"'{text}" if is_converted else str(as_spreadsheet_text(text))
