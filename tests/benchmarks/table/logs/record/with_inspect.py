"""This script writes inspect.json, with inspect_ai. The tests keep it gzipped."""

from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from sums import ROWS


@tool
def calculator():
    async def execute(formula: str):
        """Work out a sum.

        Args:
            formula: The sum.
        """
        return "4"

    return execute


def scripted(outputs):
    return get_model("mockllm/model", custom_outputs=outputs, memoize=False)


answers = [ModelOutput.from_content("m", answer) for _, answer, _, _ in ROWS]
call = ModelOutput.for_tool_call("m", "calculator", {"formula": "2 + 2"})
grades = [ModelOutput.from_content("m", f"GRADE: {'C' if row[3] else 'I'}") for row in ROWS]
task = Task(
    dataset=[Sample(input=question, metadata={"label": label}) for question, _, label, _ in ROWS],
    solver=[use_tools(calculator()), generate()],
    scorer=model_graded_qa("Is {answer} right?", instructions="-", model=scripted(grades)),
)
[log] = eval(task, scripted([call, *answers]), log_format="json", max_samples=1, display="none")
Path(log.location).rename("inspect.json")
