"""`action=list`: the options of each config group."""

from pathlib import Path

from rich.table import Table
from rich.text import Text

from evalcluster.config.files import check_folder, options
from evalcluster.config.overrides import LIST_GROUPS, SINGLE_GROUPS
from evalcluster.reporting.terminal.console import make_console


def list_options(config_dir: Path | None) -> None:
    if config_dir:
        check_folder(config_dir)
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for group in LIST_GROUPS + SINGLE_GROUPS:
        if table.row_count:
            table.add_row()
        table.add_row(Text(f"{'+' * (group == 'sweep')}{group}=", style="bold"))
        for name, file in sorted(options(group, config_dir).items()):
            table.add_row(Text(f"  {name}"), Text(_description(file)))
    console = make_console()
    console.print(table)
    console.print("\n† Tested only on model-written rows in its publisher's schema.", style="dim")


def _description(file: Path) -> str:
    """The comment at the top of the file."""
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        if "@package" not in line:
            return line[1:].strip() if line.startswith("#") else ""
    return ""
