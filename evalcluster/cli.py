"""This module is the command line: it reads the arguments, and chooses the exit status."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from evalcluster.errors import DISK_FULL, RemoteStorageError, UsageError, printable, showable_errors
from evalcluster.reporting.mlflow.workers import (
    InProcessMlflowWorker,
    MlflowWorker,
    SubprocessMlflowWorker,
)
from evalcluster.results import CheckOutcome, SheetOutcome

DONE, CELL_FAILED, MISTAKE, GATE_FAILED, INTERRUPTED = 0, 1, 2, 3, 130

_HELP = """\
examples:
  evalcluster                                      the quickstart
  evalcluster model=smollm2_360m benchmark=drop,llmbar limit=50
  evalcluster hf=Qwen/Qwen3-8B,./my_reward_model api=gpt-5.5 benchmark=llmbar action=plan
  evalcluster data=labels.csv recorded=gpt4,my_rm   judges' outputs that are in your file

keys (commas make a list; docs/configuration.md has them all):
  action=run|train|plan|check|list|download|report|export|label|improve
  model=, benchmark=, mode=   by name, from action=list; +model= adds to a sweep's list
  +sweep=NAME                 a saved choice of those
  data=FILE,...               your own; columns.FIELD=NAME, labels.A=1, slice_by=COLUMN
  budget=N, label_for=estimate|choose   with action=label: a sheet of rows for people to label
  labels_from=FILE,...        labels to join to the data by id, such as filled-in sheets
  unlabelled=all|winner|none  which judges are called on the rows that have no label
  stop_early=true             judges race, and one that has lost gets no more calls
  writer=MODEL                with action=improve: writes guidance from the judge's mistakes
  criteria=NAME,...           each with its own labels, rubric and decision
  criteria.NAME.KEY=VALUE     rubric, label, kind, scale, labels.pass, ...
  hf=ID,...                   models by Hub id or folder
  api=ID[@URL],...            models on an OpenAI-compatible server; max_cost=DOLLARS
  function=MODULE.NAME,...    Python functions, which take response, or response_a and response_b
  model.NAME.KEY=VALUE        dtype, tensor_parallel, max_tokens, format, pattern, price, ...
  model.NAME.threshold=X      fix the score above which it passes; .higher_is_better=false
  refresh=true                call served judges and functions afresh, to see if they changed
  template=FILE,..., rubric=FILE,...
  strategy=direct,reason,few_shot,reference,rubric,factuality,safety
  probes=all|verbosity,injection,identity,...      what else moves a judge
  reference_judge=MODEL       what cascades send to, and domain gaps are measured against
  train.recipe=generate,evaluate,both or generation_head,classification_head,encoder
  engine=auto|vllm|transformers
  executor=auto|local|ray     whether calls are made in this process or on Ray
  verdict=probabilities|text
  ties=true|false             whether judges are offered a tie
  oracle=auto|f1|exact_match|MODEL, answers_from=MODEL,..., samples=N
  limit=N, seed=N, data_dir=DIR, name=NAME, output_dir=DIR|s3://BUCKET/DIR
  run=N                       an earlier run to report or export, from action=list name=NAME
  plugins=MODULE,...          the plug-ins that a report or an export may import
  verbose=true                print every table, and not only the decisions
  require.METRIC.min=X, .max=X   a gate on the metric's interval
  require.CRITERION.METRIC.min=X   a bound on one criterion; also for reject
  baseline=OUTPUT_DIR, baseline_run=N   an earlier run, from which to measure drift
  reject.METRIC.below=X, .above=X   a gate that fails only on proof of harm
  cluster.address=ADDRESS, mlflow.uri=URI, mlflow.texts=true

exit status: 0 done, 1 a cell, a benchmark or a check failed,
             2 a mistake in the command, 3 the gate failed
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the evalcluster command with the arguments `argv`, and return its exit status.

    If `argv` is None, the arguments come from `sys.argv`, and the process is assumed to exit next.
    Existing objects are then exempted from garbage collection, which makes the exit faster.
    """
    arguments = _parse(argv)
    is_program = argv is None
    if is_program:
        # NumPy's idle threads would otherwise spin on the core that MLflow's process needs.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    with closing(_mlflow_worker(arguments.overrides, is_program)) as mlflow:
        status = _run(arguments, mlflow)
    if is_program:
        gc.freeze()  # Python would otherwise spend a second collecting garbage as it exits.
    return status


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="evalcluster",
        description="Find out whether an LLM judge or reward model can be trusted.",
        epilog=_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="see below")
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="your own configs")
    parser.add_argument("--version", action="version", version=version("evalcluster"))
    parser.add_argument("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    arguments, unexpected = parser.parse_known_intermixed_args(argv)
    if unexpected:
        parser.error(f"unrecognized arguments: {printable(' '.join(unexpected))}")
    if arguments.multirun:
        parser.error("a sweep is one run: leave out --multirun, and list names with commas")
    return arguments


def _mlflow_worker(overrides: list[str], is_program: bool) -> MlflowWorker:
    """Return the worker that logs to MLflow, which is a child process where that saves time.

    MLflow is slow to import, and a child can import it while this process imports everything else.
    A child is used only if the action logs to MLflow and `is_program` is true, which means that
    evalcluster was started from the shell and not called from other Python code.
    """
    actions = {override for override in overrides if override.startswith("action=")}
    if is_program and actions <= {"action=run", "action=train", "action=report"}:
        return SubprocessMlflowWorker()
    return InProcessMlflowWorker()


def _run(arguments: argparse.Namespace, mlflow: MlflowWorker) -> int:
    """Run the action that the arguments name, and return the process's exit status.

    A UsageError, an interrupt or a full disk prints a short message in place of a traceback.
    """
    from evalcluster.actions.dispatch import run_action
    from evalcluster.config.command import shell_command
    from evalcluster.config.overrides import ConfigOverrides

    # A scheduler ends a job with SIGTERM, which must commit the finished calls as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with showable_errors():
            overrides = ConfigOverrides.from_arguments(arguments.overrides, arguments.config_dir)
            command = shell_command(arguments.overrides, arguments.config_dir)
        status = run_action(overrides, command, mlflow, tables={})
    except UsageError as error:
        print(f"evalcluster: {error}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("\nThe command was interrupted. The same command resumes.", file=sys.stderr)
        return INTERRUPTED
    except RemoteStorageError as error:
        print(f"evalcluster: {error} Once it is back, the same command resumes.", file=sys.stderr)
        return CELL_FAILED
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        print(
            "evalcluster: The disk is full. With room, the same command resumes.", file=sys.stderr
        )
        return CELL_FAILED
    finally:
        signal.signal(signal.SIGTERM, before)
    if isinstance(status, CheckOutcome):
        return CELL_FAILED if status.problems else DONE
    if isinstance(status, SheetOutcome):
        return DONE
    if status and status.has_failures:
        return CELL_FAILED
    return GATE_FAILED if status and status.gate_failed else DONE
