"""`action=list` prints the available configs, such as models, or the runs in one folder."""

from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from evalcluster.config.files import check_folder, options
from evalcluster.config.overrides import LIST_GROUPS, SINGLE_GROUPS
from evalcluster.errors import UsageError
from evalcluster.paths import OutputPath
from evalcluster.reporting.terminal.console import make_console


def list_options(config_dir: Path | None) -> None:
    """Print the models, benchmarks, modes, sweeps and clusters that have a config."""
    if config_dir:
        check_folder(config_dir)
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for group in LIST_GROUPS + SINGLE_GROUPS:
        if table.row_count:
            table.add_row()
        table.add_row(Text("+sweep=" if group == "sweep" else f"{group}=", style="bold"))
        for name, file in sorted(options(group, config_dir).items()):
            table.add_row(Text(f"  {name}"), Text(_description(file)))
    console = make_console()
    console.print(table)
    console.print("\n† Tested only on model-written rows in its publisher's schema.", style="dim")


def list_runs(output_dir: OutputPath) -> None:
    """Print each run in a folder, with its number, how it ended and its command."""
    from evalcluster import format_1
    from evalcluster.store.store import Store

    store = Store(output_dir)
    format_1.upgrade(store)
    if not (runs := store.runs()):
        raise UsageError(f"There is no run in {output_dir}. Set output_dir or name.")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("run", "started (UTC)", "state"):
        table.add_column(heading, no_wrap=True)
    table.add_column("command", overflow="fold")
    for run in runs:
        state = "finished" if run.is_finished else "no results"
        if run.is_finished and (failed := len(run.marker.failures)):
            state = f"finished, {failed} failed"
        started = run.manifest.started[:16].replace("T", " ")
        table.add_row(str(run.number), started, state, run.manifest.command)
    console = make_console()
    console.print(table)
    console.print("\nTo choose a run for action=report or action=export, add run=N.")


def _description(file: Path) -> str:
    """Return the first line of a config file's opening comment, or "" if it has none."""
    for line in file.read_text(encoding="utf-8-sig", errors="backslashreplace").splitlines():
        if "@package" not in line:
            return line[1:].strip() if line.startswith("#") else ""
    return ""
