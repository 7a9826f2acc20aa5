"""Every tool is given these four model-written rows. The judge is wrong on the last."""

#: A row has a question, its answer, a person's label and the judge's verdict.
ROWS = [
    ("What is 2 + 2?", "4", "pass", True),
    ("What is 3 + 3?", "7", "fail", False),
    ("What is 4 + 4?", "8", "pass", True),
    ("What is 5 + 5?", "11", "fail", True),
]
VERDICTS = {answer: passes for _, answer, _, passes in ROWS}
