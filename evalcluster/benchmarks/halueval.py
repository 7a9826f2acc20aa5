"""HaluEval (Li et al., 2023). A pass is a response with no hallucination."""

from collections.abc import Iterator

from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.judgments import FAIL, PASS
from evalcluster.keys import digest

#: The columns of the passage and of the prompt, and what the responses are called.
_TASKS = {
    "qa": ("knowledge", "question", "answer"),
    "dialogue": ("knowledge", "dialogue_history", "response"),
    "summarization": ("document", None, "summary"),
}


class HaluEval(Table):
    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Both of a row's responses, where its authors toss a coin for one."""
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
