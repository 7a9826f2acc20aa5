"""This script writes mlflow.jsonl, with MLflow's tracing."""

import os

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": "sqlite:///traces.db"}

import mlflow
from mlflow.entities import AssessmentSource
from sums import ROWS


@mlflow.trace
def answer(question):
    return next(row[1] for row in ROWS if row[0] == question)


for question, _, label, passes in ROWS:
    answer(question)
    mlflow.flush_trace_async_logging()
    feedback = {"label": (label, "HUMAN"), "correctness": ("yes" if passes else "no", "LLM_JUDGE")}
    for name, (value, kind) in sorted(feedback.items(), reverse=passes):
        source = AssessmentSource(kind, name)
        trace = mlflow.get_last_active_trace_id()
        mlflow.log_feedback(trace_id=trace, name=name, value=value, source=source)

columns = ["trace_id", "request", "response", "assessments"]
mlflow.search_traces()[columns].to_json("mlflow.jsonl", orient="records", lines=True)
