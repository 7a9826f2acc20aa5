defaults:
  - _self_
  - model: []
  - benchmark: []
  - mode: []
  - cluster: local
  - sweep@_global_: null

action: run
name: default
output_dir: null # The default is runs/<name>.
run: null # action=report and export use this run. The default is the latest finished run.
plugins: [] # action=report and export import these modules, and none that only the run names.

# These keys describe your own file, and name the judges whose outputs are in it.
data: []
rows: null
shape: null
columns: {}
labels: {}
slice_by: []
exclude: {}
recorded: []
criteria: null # Each criterion has its own labels, rubric and decision.

labels_from: [] # These files hold labels, which are joined to the data by id.
budget: null # action=label draws this many rows.
label_for: estimate # The other choice is choose, which mostly draws rows that judges disagree on.

writer: null # With action=improve, this model writes guidance for the judge.
notes: null # The writer reads raters' notes in this column. The default is notes or note.
search_calls: null # This bounds the calls of the search. The default grows with the labels.

unlabelled: all # Every judge gets the unlabelled rows. The other choices are winner and none.
stop_early: false # With true, judges race, and one that has lost gets no more calls.

limit: null
seed: 0
data_dir: null

# These defaults apply to each model that does not set its own.
engine: auto
format: brackets
verdict: probabilities

# Each template, strategy, rubric and probe adds cells to the sweep.
template: []
strategy: []
rubric: []
probes: []
shots: 4
scale:
  label: null
  judge: null
ties: null # Set whether judges are offered a tie. By default they are if the labels have ties.

answers_from: [] # By default, each judge grades its own answers.
samples: 1
answer_tokens: 64
oracle: auto # This is F1, except that a sentence which states a gold answer is right too.
f1_threshold: 0.5

unparsed: wrong
random_labels: false # Set this if the labelled rows are a random sample of all rows.
alt_test_margin: 0.15 # A judge can replace a rater whose lead over it is less than this.
source_language: null # The default is English.
# This benchmark's scores predict the scores in other languages. By default, each predicts its own.
source_benchmark: null
reference_judge: null # Domain gaps are measured against this judge, and cascades defer to it.
max_cost: null # By default, a command spends at most $10 on the models that have a price.
refresh: false # Set this to call served judges and functions afresh, and keep their earlier replies.
require: {} # Bound a metric's interval in every cell, as in {accuracy: {min: 0.8}}.
reject: {} # Fail only on proof that a metric is beyond a bound, as in {accuracy_drift: {below: 0}}.
baseline: null # Drift is measured from an earlier run in this output_dir.
baseline_run: null # The default is that folder's latest finished run.
verbose: false # Set this to print every table, and not only the decisions.

train: null # docs/training.md lists the training keys, such as train.recipe.
skip_trained: false # Leave out the groups that a model was trained on, rather than refuse them.

executor: auto # The other choices are local, which runs in this process, and ray.

studies: [] # A study is a part of the sweep with settings of its own.

mlflow:
  uri: null # The default is MLFLOW_TRACKING_URI, or else sqlite:///mlflow.db.
  experiment: null # The default is MLFLOW_EXPERIMENT_NAME, or else evalcluster.
  texts: false # Set this to upload the report's quotes from your data to a tracking server.
