defaults:
  - _self_
  - model: []
  - benchmark: []
  - mode: []
  - cluster: local
  - sweep@_global_: null

action: run
name: default
output_dir: null # runs/<name>
run: null # For action=report and export. By default, the latest finished run.

# Your own file, and the judges whose outputs are in it.
data: []
shape: null
columns: {}
labels: {}
slice_by: []
exclude: {}
recorded: []

limit: null
seed: 0
data_dir: null

# For models that set none of their own.
engine: auto
format: brackets
verdict: probabilities

# Further axes of the sweep.
template: []
strategy: []
rubric: []
probes: []
shots: 4
scale:
  label: null
  judge: null
ties: null # Whether judges are offered a tie. By default, where the labels have ties.

answers_from: [] # Each judge's own.
samples: 1
answer_tokens: 64
oracle: f1
f1_threshold: 0.5

unparsed: wrong
random_labels: false # Whether the labelled rows are a random sample of all rows.
source_language: null # English
source_benchmark: null # Whose scores predict those in other languages. By default, the same one.
reference_judge: null # What domain gaps are measured against, and cascades send to.
max_cost: null
require: {} # Such as {accuracy: {min: 0.8}}: bounds on a metric's interval, in every cell.

train: null # Its keys, such as train.recipe, are in docs/training.md.
skip_trained: false # Leave out the groups that a model was trained on, rather than refuse them.

executor: auto # Or local, which is this process, or ray.

studies: [] # Parts of the sweep with settings of their own.

mlflow:
  uri: null # MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
  experiment: evalcluster
