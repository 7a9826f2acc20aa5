"""No action replaces or deletes a file that evalcluster did not write."""

from pathlib import Path

import pandas as pd
import pytest

from tests.safe_defaults.support import contents, recorded


def put(file, text="mine"):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)


def assert_refused(command, file, *arguments):
    before = contents()
    ended = command(*arguments)
    assert (ended.status, contents()) == (2, before)
    assert Path(file).name in ended.text


@pytest.mark.parametrize("action", ["run", "check", "train", "plan"])
def test_data_under_an_outputs_name_is_refused_before_anything_is_written(command, action):
    recorded()
    pd.read_csv("labels.csv").to_parquet("judgments.parquet")
    run = ["data=judgments.parquet", "recorded=own", "output_dir=.", f"action={action}"]
    assert_refused(command, "judgments.parquet", *run)


@pytest.mark.parametrize(
    "file",
    [
        "config.yaml",
        "report.html",
        "metrics.parquet",
        "comparisons.parquet/part-0.parquet",
        "report_figures/logo.svg",
        "report_figures",
        "store/orders.py",
    ],
)
def test_a_file_of_the_users_in_the_way_of_a_run_is_refused(command, file):
    put(file, "action: run\nname: mine\noutput_dir: .\n")
    run = [recorded(), "recorded=own", "output_dir=."]
    assert_refused(command, Path(file).parts[0], *run)


def test_a_run_can_share_a_folder_with_the_users_other_files(command):
    for file in ("notes.txt", "report_figures/logo.png", "export/notes.json"):
        put(file)
    run, before = [recorded(), "recorded=own", "output_dir=."], contents()
    assert [command(*run, f"action={action}").status for action in ("run", "export")] == [0, 0]
    assert contents().items() >= before.items()
    assert "*" not in Path("export/.gitignore").read_text()


def test_an_output_that_is_read_as_data_is_kept(command, finished):
    file = finished / "judgments.parquet"
    assert_refused(command, file, f"data={file}", "recorded=verdict", "name=labels")


def test_a_report_keeps_a_table_that_the_user_has_edited(command, finished):
    file = finished / "judgments.parquet"
    pd.read_parquet(file).assign(label="pass").to_parquet(file, index=False)
    assert_refused(command, file, "action=report", "name=labels")
    file.rename("edited.parquet")
    assert command("action=report", "name=labels").status == 0


def test_an_export_keeps_a_sheet_to_which_the_user_added_a_column(command, finished):
    file = finished / "export/judgments.csv"
    pd.read_csv(file).assign(remark="Wrong!").to_csv(file, index=False, lineterminator="\r\n")
    assert_refused(command, file, "action=export", "name=labels")
    file.rename("remarks.csv")
    assert "in place of" not in command("action=export", "name=labels").text
    assert "in place of an earlier export" in command("action=export", "name=labels").text


@pytest.mark.parametrize(
    "files", [["metrics.csv"], ["m.json"], ["model/m.yaml"], ["mine.json", "model/mine.yaml"]]
)
def test_an_export_keeps_the_users_sheets_and_judges(command, finished, files):
    for exported in ("m.json", "model/m.yaml"):
        (finished / "export" / exported).unlink()
    for file in files:
        put(finished / "export" / file, '{"path": "mine"}')
    assert_refused(command, files[0], "action=export", "name=labels")
