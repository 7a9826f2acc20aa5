"""Model-written logs with two criteria, and judges whose replies follow the rubric."""

import re

from evalcluster.plugins import Reply
from tests.scripted import text_of

RUBRICS = {"faithful": "Does it keep to the facts?", "helpful": "Does it help, in ${user}'s view?"}


def faithful(n):
    return "pass" if n % 2 else "fail"


def helpful(n):
    return n // 2 % 5 + 1


def logs(size=40, **columns):
    """Each further column is a function of the row's number, or None to leave a column out."""
    columns = {"faithful": faithful, "helpful": helpful} | columns
    return [
        {"id": n, "prompt": f"Question <{n}>", "response": "An answer."}
        | {name: value(n) for name, value in columns.items() if value}
        for n in range(size)
    ]


def recorded_logs(**columns):
    """The judge `facts` knows only the first criterion, and `tone` only the second."""
    outputs = {
        "facts_faithful": faithful,
        "facts_helpful": lambda n: n % 3 + 1,
        "tone_faithful": lambda n: "pass",
        "tone_helpful": helpful,
    }
    return logs(60, **outputs | columns)


def with_rubrics(**more):
    return {name: {"rubric": text} | more.get(name, {}) for name, text in RUBRICS.items()}


def right(request):
    """Give the label of the criterion that the prompt asks about."""
    prompt = text_of(request)
    n = int(re.search(r"<(\d+)>", prompt)[1])
    return Reply(text=f"[[{faithful(n).upper() if '[[PASS]]' in prompt else helpful(n)}]]")


def by_rubric(prompt, response, rubric):
    n = int(re.search(r"<(\d+)>", prompt)[1])
    return faithful(n) if rubric == RUBRICS["faithful"] else helpful(n)


def by_length(response):
    return len(response)


def peeks(response, helpful):
    return helpful
