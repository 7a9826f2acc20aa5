"""A file as people really save it gives the clean file's items, or a message with the cause."""

import csv
import gzip
import io
import json
import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcluster import UsageError, evaluate
from evalcluster.benchmarks.table.sources import in_memory_source

TABLES = {
    "pairs": [
        ["id", "prompt", "response_a", "response_b", "label", "language", "판사"],
        ["007", '수도는, "어디"?\n답하라; 빨리', "null", "NA", "A", "no", "[[A]]"],
        ["1e3", "prompt, label", "=1+1", " two\tcolumns ", "tie", "ko", "B"],
        ["8", "Third", "true", "", "", "ko", ""],
    ],
    "ratings": [
        ["prompt", "response", "label", "판사"],
        ["하나", "a;b", 4.5, 0.25],
        ["하나", "c,d", 1, -3],
        ["둘", "e", "", 2.125],
    ],
    "qa": [
        ["context", "question", "reference", "판사"],
        ["서울이 수도다.", "수도는?", "서울", "서울"],
        ["None here.", "Which?", "NA", "null"],
    ],
}


def delimited(rows, delimiter=",", status="\n", **options):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator=status, **options).writerows(rows)
    return written.getvalue()


def with_decimal_commas(rows):
    return [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows]


def untidy(rows):
    header = [f" {name.replace('_', ' ').title()} " for name in rows[0]]
    header[-1] = unicodedata.normalize("NFD", header[-1])
    blank = [""] * len(header)
    return [["Judge study, week 3"], [], header, blank, *rows[1:], blank, blank]


def workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the study"])
    page = book.create_sheet("Rows")
    for row in rows:
        page.append([None, *row])
    for cell in (cell for row in page for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(saved)
    return saved.getvalue()


def objects(rows):
    return [
        dict(zip(rows[0], (c if c != "" else None for c in row), strict=True)) for row in rows[1:]
    ]


FORMS = {
    "bom.csv": lambda rows: delimited(rows).encode("utf-8-sig"),
    "crlf.csv": lambda rows: delimited(rows).replace("\n", "\r\n").encode(),
    "semicolons.csv": lambda rows: delimited(with_decimal_commas(rows), ";").encode(),
    "announced.csv": lambda rows: f"sep=;\n{delimited(rows, ';')}".encode(),
    "quoted.csv": lambda rows: delimited(rows, quoting=csv.QUOTE_ALL).encode(),
    "indexed.csv": lambda rows: delimited([n or "", *r, ""] for n, r in enumerate(rows)).encode(),
    "untidy.csv": lambda rows: delimited(untidy(rows)).encode(),
    "평가 (1), 최종[2].TSV": lambda rows: delimited(untidy(rows), "\t").encode(),
    "packed.csv.gz": lambda rows: gzip.compress(delimited(rows).encode()),
    "book.xlsx": lambda rows: workbook(untidy(rows)),
    "list.json": lambda rows: json.dumps(objects(rows), indent=2).encode("utf-8-sig"),
    "wrapped.json": lambda rows: json.dumps({"version": 1, "data": objects(rows)}).encode(),
    "lines.json": lambda rows: "\r\n\r\n".join(map(json.dumps, objects(rows))).encode(),
    "rows.parquet": lambda rows: pd.DataFrame(objects(rows)).to_parquet(),
}


def comparable(items):
    """A number is the same number however it was written."""
    return [
        vars(item) | {"recorded": {c: o.verdict or o.text for c, o in item.recorded.items()}}
        for item in items
    ]


@pytest.mark.parametrize("shape", TABLES)
@pytest.mark.parametrize("name", FORMS)
def test_an_ordinary_form_gives_the_clean_files_items(workspace, shape, name):
    clean = workspace.items(
        data=workspace.file("clean.csv", delimited(TABLES[shape])), recorded="판사"
    )
    (workspace.folder / name).write_bytes(FORMS[name](TABLES[shape]))
    assert comparable(workspace.items(data=workspace.folder / name, recorded="판사")) == comparable(
        clean
    )
    assert len(clean) == len(TABLES[shape]) - 1


def test_no_type_is_guessed(workspace):
    third, first, second = workspace.items(data=workspace.file("t.csv", delimited(TABLES["pairs"])))
    assert (first.id, first.responses, first.slices) == ("007", ("null", "NA"), {"language": "no"})
    assert (second.id, second.responses) == ("1e3", ("=1+1", " two\tcolumns "))
    assert (third.responses, third.label) == (("true", ""), None)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.text(',;\t|"\n a한\u2028', max_size=6), min_size=2, max_size=2), min_size=1
    ),
    st.sampled_from(",;\t|"),
)
def test_any_text_comes_back_as_it_was(workspace, texts, delimiter):
    texts = [[prompt, f"{response}."] for prompt, response in texts]
    rows = [["prompt", "response", "label"], *([*two, "pass"] for two in texts)]
    items = workspace.items(data=workspace.file("t.csv", delimited(rows, delimiter)))
    assert [[item.prompt, *item.responses] for item in items] == texts


HEAD = "prompt,response,label\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", (HEAD + "서울,b,1").encode("cp949"), "not in UTF-8"),
        ("t.csv", (HEAD + "a,b,1").encode("utf-16"), "not in UTF-8"),
        ("t.csv", (HEAD + "a,b,1").encode("utf-16-le"), "not in UTF-8"),
        ("t.csv", (HEAD + '"a","b",1').encode("utf-16-be"), "not in UTF-8"),
        ("t.jsonl", '{"prompt": "서울"}'.encode("cp949"), "not in UTF-8"),
        (
            "t.csv",
            HEAD + "a,b,1\na, or b,c,2",
            r"row 3 of .*t.csv has 4 fields, and its header has 3",
        ),
        ("t.csv", HEAD + "a,broken\nline,1", "row 2 of .* has 2 fields"),
        (
            "t.csv",
            HEAD + 'a,b,1\na,"open,2\na,c,3',
            "row 3 of .*: a quotation mark is out of place",
        ),
        ("t.csv", HEAD + 'a,b,"1,000"', "row 2 of .*, column label: '1,000' could be a thousand"),
        (
            "t.csv",
            HEAD + "a,b,1\n\na,c,2\na,d,3 stars",
            "row 5 .*column label: '3 stars' is not a n",
        ),
        (
            "t.csv",
            "prompt,response,label,Label\na,b,1,2",
            "column label: two columns have this name",
        ),
        ("t.csv", HEAD + f"a,{'b' * 1_000_001},1", "row 2 .*over 1,000,000 characters"),
        ("t.jsonl", json.dumps({"prompt": "a", "response": "b" * 1_000_001}), "limit of 1,000,000"),
        ("t.csv", HEAD + "a,b,1\n" * 1025, "1,025 responses share .* limit is 1,024"),
        ("t.csv", HEAD + "a,b,1\n,,8.5", "row 3 .*no text to judge. If it is a total"),
        ("t.csv", HEAD, "has no rows"),
        ("t.csv", "", "has no rows"),
        (
            "t.jsonl",
            '{"prompt": "a", "response": "b"}\n{"prompt": "a"}',
            "row 2 .*response: the value is miss",
        ),
        (
            "t.jsonl",
            '{"prompt": "a", "response": "b"}\n{"prompt": ',
            r"line 2 of .*t\.jsonl is not JSON",
        ),
        ("t.json", '[["prompt", "response"]]', "row 1 of .* is not an object"),
        (
            "t.json",
            '{"prompt": {"0": "a"}, "response": {"0": "b"}}',
            "is laid out by column. Save it by row",
        ),
        ("t.xlsx", HEAD, "cannot be read as .xlsx"),
        ("t.xls", HEAD, "Save it as one of .csv"),
    ],
    ids=range(23),
)
def test_a_file_that_cannot_be_read_for_sure_is_refused(workspace, name, content, message):
    (workspace.folder / name).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    with pytest.raises(UsageError, match=message):
        workspace.items(data=workspace.folder / name)


def test_lists_that_pandas_saved_in_a_csv_are_lists_or_refused(workspace):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which?"}]
    golds = [["Paris", "it's Paris"], [], ["10.0"]]
    frame = pd.DataFrame({"question": [chat, "[a]", "c"], "reference": golds})
    items = workspace.items(data=workspace.file("t.csv", frame.to_csv()))
    assert items == workspace.items(data=workspace.table(frame.to_dict("records")))
    assert [item.references for item in items] == [("Paris", "it's Paris"), (), ("10.0", "10")]
    with pytest.raises(UsageError, match=r"row 2 .*reference: the value looks like a list"):
        workspace.items(data=workspace.file("t.csv", "question,reference\nq,['a' 'b']"))


def test_a_repeated_header_is_no_row_and_swallowed_rows_are_pointed_out(workspace):
    assert (
        len(workspace.items(data=workspace.file("t.csv", "prompt,chosen,rejected\np,a,b\n" * 2)))
        == 2
    )
    workspace.items(
        data=workspace.file("t.tsv", 'prompt\tresponse\tlabel\na\t"Hi\t1\nb\tit is 5"\t0')
    )
    assert "row 2" in workspace.warnings[-1]


def test_a_workbook_with_two_tables_is_refused(workspace):
    book = openpyxl.load_workbook(io.BytesIO(workbook(TABLES["qa"])))
    book.copy_worksheet(book["Rows"])
    book.save(workspace.folder / "t.xlsx")
    with pytest.raises(UsageError, match="data on the sheets Rows, Rows Copy"):
        workspace.items(data=workspace.folder / "t.xlsx")


def test_files_are_stacked_and_the_first_names_the_run(workspace):
    for name in ("week1", "week2"):
        workspace.file(f"{name}.csv", f"{HEAD}{name},b,4")
    sweep = workspace.sweep(data=f"{workspace.folder}/week*.csv")
    assert (sweep.config.name, len(sweep.inputs.items["week1"])) == ("week1", 2)
    other = workspace.file("other.csv", delimited(TABLES["qa"]))
    with pytest.raises(
        UsageError, match=r"other\.csv has the shape qa, .*week1\.csv has the shape ratings"
    ):
        workspace.sweep(data=[f"{workspace.folder}/week1.csv", other])
    with pytest.raises(UsageError, match=r"there is no file .*month\*\.csv"):
        workspace.sweep(data=f"{workspace.folder}/month*.csv")


def test_a_data_set_on_the_hub_is_named_by_its_id(workspace, monkeypatch):
    def load_dataset(path, name, split):
        splits = {"train": objects(TABLES["qa"])[:1], "test": objects(TABLES["qa"])}
        asked.append((path, name, split))
        return splits[split] if split else splits

    asked = []
    monkeypatch.setattr("evalcluster.benchmarks.table.sources.download_rows", load_dataset)
    assert len(workspace.sweep(data="org/set-v1.5:ko:test").inputs.items["set-v1.5"]) == 2
    assert len(workspace.items(data="org/set:train")) == 1
    assert asked == [("org/set-v1.5", "ko", "test"), ("org/set", None, "train")]
    with pytest.raises(UsageError, match=r"has the splits train, test\. Choose one: org/set:SPLIT"):
        workspace.items(data="org/set")


def test_bytes_are_read_as_utf_8_and_matter_only_in_a_column_that_is_used(workspace):
    rows = [
        {"image": {"bytes": b"\x89PNG"}, "raw": b"\xff", "prompt": "p", "response": "é".encode()}
    ]
    pd.DataFrame(rows).to_parquet(workspace.folder / "t.parquet")
    [item] = workspace.items(data=workspace.folder / "t.parquet")
    assert item.responses == ("é",)
    with pytest.raises(UsageError, match=r"row 1 .*column raw: the value is not text in UTF-8"):
        workspace.items(data=workspace.folder / "t.parquet", columns={"response": "raw"})


def test_a_table_in_memory_gives_the_items_of_its_file_and_names_its_bad_row(workspace):
    rows = objects(TABLES["pairs"])
    with in_memory_source(rows) as source:
        items = workspace.sweep(data=source).inputs.items["data"]
    assert (
        items
        == workspace.sweep(data=workspace.file("data.json", json.dumps(rows))).inputs.items["data"]
    )
    with pytest.raises(UsageError, match="row 2 of the table, column prompt: the row has no text"):
        evaluate(
            action="plan",
            data={"prompt": ["a", ""], "response": ["b", ""], "j": [1, 2]},
            recorded="j",
        )
    with pytest.raises(UsageError, match="the table has no rows"):
        evaluate(action="plan", data=pd.DataFrame({"prompt": []}), recorded="j")
