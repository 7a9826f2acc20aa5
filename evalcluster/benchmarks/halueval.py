"""This module loads HaluEval (Li et al., 2023)."""

from collections.abc import Iterator

from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.judgments import FAIL, PASS
from evalcluster.keys import digest

#: Each task has a column for the passage, a column for the prompt, and a noun that ends the names
#: of its response columns.
_TASKS = {
    "qa": ("knowledge", "question", "answer"),
    "dialogue": ("knowledge", "dialogue_history", "response"),
    "summarization": ("document", None, "summary"),
}


class HaluEval(Table):
    """HaluEval is a pass/fail benchmark in which a response passes if it has no hallucination."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield two rows from one HaluEval row: its right response and its hallucinated response.

        Both are kept, whereas HaluEval's authors evaluate only one of the two, chosen at random.
        The subset "general" has one labelled response in each row, so it yields only one row.
        """
        task = row["part"]
        if task == "general":
            label = {"yes": FAIL, "no": PASS}.get(row["hallucination"], row["hallucination"])
            shown = {"prompt": row["user_query"], "response": row["chatgpt_response"]}
            yield shown | {"id": f"general/{row['id']}", "subset": task, "label": label}
            return
        passage, prompt, noun = _TASKS[task]
        shown = {"context": row[passage], "prompt": row[prompt] if prompt else "Summarise it."}
        name = f"{task}/{digest(shown)[:12]}"
        for kind, label in (("right", PASS), ("hallucinated", FAIL)):
            response = {"response": row[f"{kind}_{noun}"], "label": label}
            yield shown | response | {"id": f"{name}/{kind}", "subset": task}
