"""Each command of docs/logs.md works on the file that the real tool wrote.

The scripts in logs/record wrote those files. In each, the judge is right on three rows of four.
"""

import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest

import evalcluster
from evalcluster.cli import main
from tests.support import ROOT

PAGE = (ROOT / "docs/logs.md").read_text().replace("\\\n", "")
COMMANDS = {found[2]: found[1] for found in re.finditer(r"^evalcluster (data=(\S+).*)", PAGE, re.M)}
LOGS = Path(__file__).parent / "logs"


@pytest.mark.parametrize(
    "file", [file.name.removesuffix(".gz") for file in sorted(LOGS.glob("*.*"))]
)
def test_a_recipe_gives_the_judges_verdicts_and_the_labels(lab, file):
    if (LOGS / file).exists():
        shutil.copy(LOGS / file, file)
    else:
        Path(file).write_bytes(gzip.decompress((LOGS / f"{file}.gz").read_bytes()))
    places = ["output_dir=out", *(f"mlflow.{key}={value}" for key, value in lab.mlflow.items())]
    assert main([*shlex.split(COMMANDS[file]), *places]) == 0
    rows = evalcluster.load("out").judgments
    assert set(rows.status) == {"ok"}
    said_pass = rows.score > 0.5 if file == "ragas.csv" else rows.verdict == "pass"
    assert sorted(zip(rows.label, said_pass, strict=True)) == [
        ("fail", False),
        ("fail", True),
        ("pass", True),
        ("pass", True),
    ]
