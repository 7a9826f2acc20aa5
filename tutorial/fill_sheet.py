"""This script fills in a sheet from the answer key, in place of a person with a spreadsheet."""

import sys
from pathlib import Path

import pandas as pd

key = pd.read_csv(Path(__file__).with_name("answer_key.csv"), index_col="id")
sheet = pd.read_csv(sys.argv[1], index_col="id")
sheet[key.columns] = key.loc[sheet.index]
sheet.to_csv(sys.argv[1])
print(f"Filled in {len(sheet)} rows of {sys.argv[1]}.")
