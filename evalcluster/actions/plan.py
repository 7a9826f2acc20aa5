"""This module carries out `action=plan`, which shows what a run would do and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from evalcluster.actions.earlier_run import match_baseline, open_baseline
from evalcluster.actions.prepare import check_config, execution_spec, open_store, prepare
from evalcluster.actions.task_changes import task_changes
from evalcluster.actions.unlabelled_costs import describe_unlabelled
from evalcluster.analysis.audit import audit_labels
from evalcluster.calls import (
    CHARACTERS_A_TOKEN,
    Attend,
    Choose,
    Classify,
    Generate,
    Invoke,
    Request,
    budget_of,
    characters_in,
)
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.errors import ModelError, UsageError, printable
from evalcluster.execution.executor import Executor
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.execution.replay import ItemCallReplayer, PendingCall
from evalcluster.execution.selection import create_executor, select_executor
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.cell import Cell
from evalcluster.plan.race import race_plans
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep
from evalcluster.redaction import public_urls
from evalcluster.reporting.audit import describe_audit
from evalcluster.reporting.terminal.console import busy, quiet_libraries
from evalcluster.store.calls import CallStore

_LONGEST_PROMPT_SHOWN = 1600


@dataclass
class _CellCostEstimate:
    """A cell cost estimate counts one cell's stored calls, and the calls that it has yet to make.

    For the calls yet to be made, it also totals the prompt tokens and the cost, and counts those
    that are too long for the model's context.
    """

    stored: int = 0
    to_make: int = 0
    prompt_tokens: int = 0
    too_long: int = 0
    #: This is the cost in dollars if every reply uses its whole budget.
    cost: float = 0.0

    def add(self, call: PendingCall, tokens: int) -> None:
        budget = budget_of(call.request)
        self.to_make += 1
        self.prompt_tokens += tokens
        self.too_long += not call.model.fits(tokens + (budget or isinstance(call.request, Choose)))
        self.cost += call.model.price.of(tokens, budget, 0) or 0.0


def plan(config: Config) -> None:
    """Print the sweep's data, models, calls, executor and prompts, without loading any weights."""
    check_config(config)
    spec = execution_spec(config)
    selected = select_executor(spec)
    with quiet_libraries() as console, create_executor(spec, lambda url: None) as executor:
        store = open_store(config)
        sweep = prepare(config, store, executor, console)
        call_store = store.call_store(retry_errors=True)
        if config.train:
            from evalcluster.actions.train import plan_training

            sweep = plan_training(sweep, store, call_store, executor, console)
        if baseline := open_baseline(config):  # One that has none of the judges is refused.
            match_baseline(baseline, sweep_record(sweep).cells, sweep.inputs.items)
        pending = PendingWork(sweep, call_store)
        work = pending.stages
        for name, items in sweep.inputs.items.items():
            console.print(name, style="bold")
            for line in describe_audit(audit_labels(items, config.seed)):
                console.print(f"  {line}")
        if not sweep.cells:
            return
        _print_models(console, sweep.config)
        _print_cells(console, sweep, call_store)
        with busy(console, "Counting the calls for the unlabelled items"):
            on_unlabelled = list(describe_unlabelled(sweep, pending, call_store))
        for line in on_unlabelled:
            console.print(line)
        for race in race_plans(sweep):
            console.print(
                f"The {len(race.judges)} judges of {race.benchmark} race for up to "
                f"{len(race.ends)} rounds. The calls above are the most that this can take."
            )
        for change in task_changes(sweep, sweep_record(sweep), store, call_store):
            console.print(change, style="yellow")
        console.print(str(selected))
        for number, stage in enumerate(work, 1):
            pools = ", ".join(_describe_job(job, executor) for job in stage)
            console.print(f"Stage {number}: {pools}")
        if not work:
            step = " in step 1" if config.unlabelled == "winner" and sweep.subsets else ""
            console.print(f"There are no calls to make{step} for {config.directory}.")
        for cell in {_prompt_identity(cell): cell for cell in sweep.cells}.values():
            _print_prompts(console, cell, sweep)


def _describe_job(job: ModelStageJob, executor: Executor) -> str:
    try:
        placement = executor.describe_placement(job)
    except ModelError as error:
        raise UsageError(f"Model {job.model.name} can never run here. {error}") from None
    work = f"{len(job.calls):,} calls {placement}".strip()
    return f"{job.model.name} ({work})"


def _print_models(console: Console, config: Config) -> None:
    table = _table("model", "path", "revision or server", "kind", "engine", "dtype")
    for m in config.model.values():
        source = public_urls(m.base_url or "") or (m.revision or "")[:12]
        kind, dtype = ("" if value == "auto" else value for value in (m.kind, m.dtype))
        table.add_row(m.name, m.path, source, kind, m.engine, dtype)
    console.print(table)


def _print_cells(console: Console, sweep: Sweep, call_store: CallStore) -> None:
    """Print a table of each cell's stored calls, calls still to make, prompt tokens and cost.

    A call that several cells still need is made only once, so it counts for the first of them.
    """
    counter = cache(lambda name: _token_counter(sweep.config.model[name]))
    estimates, counted = {cell: _CellCostEstimate() for cell in sweep.cells}, set()
    with busy(console, "Counting tokens"):
        for cell, estimate in estimates.items():
            for item in sweep.items(cell):
                replay = ItemCallReplayer(cell, item, call_store, optimistic=True)
                replay.run()
                estimate.stored += len(replay.known)
                for call in replay.missing_calls:
                    if (call.model.fingerprint, call.key) not in counted:
                        counted.add((call.model.fingerprint, call.key))
                        estimate.add(call, counter(call.model.name)(call.request))

    table, total = _table("cell"), sum(estimate.cost for estimate in estimates.values())
    headings = ["items", "calls\nstored", "calls\nto make", "prompt\ntokens", "too\nlong"]
    if total:
        headings.append("cost")
    for heading in headings:
        table.add_column(heading, justify="right")
    for cell, estimate in estimates.items():
        *counts, cost = (len(sweep.items(cell)), *vars(estimate).values())
        values = [f"{count:,}" for count in counts]
        if total:
            values.append(f"${cost:,.2f}")
        table.add_row(cell.name, *values)
    console.print(table)
    if total:
        console.print(f"About ${total:,.2f} in all, if every reply uses its whole budget.")


def _token_counter(model: ModelSettings) -> Callable[[Request], int]:
    """Return a function that counts the tokens of a request's prompt for this model."""
    if not loads_checkpoint(model):
        return lambda request: characters_in(request) // CHARACTERS_A_TOKEN
    from evalcluster.models.tokenizer import ChatTokenizer

    tokenizer = ChatTokenizer(model)
    if model.classifies:
        return lambda request: len(tokenizer.encode_for_classifier(request.messages).tokens)
    return lambda request: len(tokenizer.encode(request.messages, _lead(request)))


def _print_prompts(console: Console, cell: Cell, sweep: Sweep) -> None:
    """Print sample prompts from the cell's first item: one for each model and type of request."""
    replay = ItemCallReplayer(cell, sweep.items(cell)[0], None, optimistic=True)
    replay.run()
    firsts = {(c.model.name, type(c.request)): c.request for c in reversed(replay.missing_calls)}
    for (model, _), request in reversed(firsts.items()):
        heading = "{}: " if isinstance(request, Invoke) else ""
        prompt = "\n\n".join(heading.format(role) + text for role, text in request.messages)
        if len(prompt) > _LONGEST_PROMPT_SHOWN:
            half = _LONGEST_PROMPT_SHOWN // 2
            prompt = f"{prompt[:half]}\n(... {len(prompt) - 2 * half:,} more ...)\n{prompt[-half:]}"
        where = ", ".join(filter(None, (cell.key.benchmark, cell.key.mode, str(cell.key.variant))))
        title = Text(printable(f"{where}: a prompt to {model}"))
        console.print()
        console.print(
            Panel(
                Text(printable(prompt)), title=title, subtitle=Text(f"asks for {_wanted(request)}")
            )
        )


def _prompt_identity(cell: Cell) -> tuple[object, ...]:
    """Return a key that is equal for cells whose prompts are worded alike.

    `action=plan` prints sample prompts for only one cell with each key.
    """
    wording = cell.prompt_builder and (
        type(cell.prompt_builder.format),
        cell.prompt_builder.template,
    )
    return cell.key.mode, cell.kind, cell.key.variant, cell.judge.task.question, wording


def _wanted(request: Request) -> str:
    """Return a phrase for the output that a request asks for, such as "up to 256 tokens"."""
    match request:
        case Generate():
            return f"up to {request.max_tokens} tokens"
        case Choose():
            return f"the probabilities of {', '.join(request.labels)} after '{request.lead}'"
        case Classify():
            return "its logits"
        case Attend():
            return "its last token's attention"
        case Invoke():
            return "its result"


def _lead(request: Request) -> str:
    return request.lead if isinstance(request, Choose | Attend) else ""


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
