"""This helper runs the command in a child process whose memory and CPU time are capped.

The memory cap is on what the child allocates (RLIMIT_DATA), and not on its address space, of which
libraries reserve gigabytes that they never touch. CPU time does not depend on how busy the machine
is. So a command that grows too fast fails its test, and cannot exhaust the machine.
"""

import os
import resource
import subprocess
import sys

from tests.support import ROOT

# Each thread's stack counts as allocated memory, so the threads must not depend on the cores.
_FEW_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_IO_THREADS": "1"}


def run_capped(*arguments, cwd, megabytes=1024, cpu_seconds=30):
    """Run `evalcluster ARGUMENTS` in the folder `cwd`, and return its `CompletedProcess`.

    Over the cap on time, the child is ended by SIGXCPU, so its `returncode` is -24. Over the cap on
    memory, it fails with a MemoryError or aborts. Each process that it starts has the same caps.
    """

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return subprocess.run(
        [sys.executable, "-m", "evalcluster", *map(str, arguments)],
        cwd=cwd,
        env={
            **os.environ,
            **_FEW_THREADS,
            "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own allocator reserves 1 GB at once.
            "PYTHONPATH": str(ROOT),
            "COLUMNS": "200",
        },
        capture_output=True,
        text=True,
        preexec_fn=cap,
        timeout=1200,
        check=False,
    )
