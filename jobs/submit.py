"""Submits a sweep through Ray Jobs, so that it goes on after you log out.

python jobs/submit.py +sweep=full output_dir=/results/full

It takes evalcluster's own arguments, whose paths are the head node's. RAY_API_SERVER_ADDRESS names
the cluster's dashboard.
"""

import shlex
import sys

from ray.job_submission import JobSubmissionClient

if __name__ == "__main__":
    # `ray job submit` would let the head's shell expand the arguments.
    command = shlex.join(["evalcluster", "cluster=attach", *sys.argv[1:]])
    print(JobSubmissionClient().submit_job(entrypoint=command))
