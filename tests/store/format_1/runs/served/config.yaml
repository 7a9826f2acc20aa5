action: run
name: served
output_dir: null
model:
  hosted:
    name: hosted
    path: hosted
    revision: null
    adapter: null
    adapter_revision: null
    kind: generative
    engine: openai
    format: brackets
    template: []
    prompt: null
    verdict: probabilities
    native_scheme: null
    home: null
    tuned_from: null
    ability: {}
    billions: null
    reward_label: null
    trust_remote_code: false
    dtype: auto
    temperature: null
    max_tokens: null
    max_length: null
    thinking: false
    base_url: http://127.0.0.1:8765/v1
    api_key_env: null
    price:
      input: 2.5
      output: 10.0
      hour: null
    tensor_parallel: 1
    replicas: null
    batch_size: null
    engine_args: {}
judges:
- hosted
benchmark:
  pairs:
    _target_: evalcluster.benchmarks.table.Table
    data:
    - pairs.csv
    columns:
      label: r1,r2,r3
    ties: true
mode:
  self_eval:
    _target_: evalcluster.modes.SelfEval
  pairwise:
    _target_: evalcluster.modes.Pairwise
    both_orders: true
  pointwise:
    _target_: evalcluster.modes.Pointwise
    ask_for: auto
modes_named: false
limit: 4
seed: 19
data_dir: null
engine: auto
format: brackets
verdict: probabilities
template: []
strategy: []
rubric: []
probes: []
studies: []
shots: 4
scale:
  label: []
  judge: []
answers_from: []
samples: 1
answer_tokens: 64
oracle: f1
f1_threshold: 0.5
unparsed: wrong
random_labels: false
source_language: null
source_benchmark: null
reference_judge: null
train: null
skip_trained: false
require: {}
max_cost: null
cluster:
  address: null
  cpus: null
  gpus: null
  max_workers: null
  timeout: 1800.0
mlflow:
  uri: null
  experiment: evalcluster
started: '2026-12-29T13:17:37+00:00'
command: evalcluster data=pairs.csv columns.label=r1,r2,r3 api=hosted@http://127.0.0.1:8765/v1
  model.hosted.price=2.5,10 limit=4 seed=19 name=served
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  pairs: 10e2d0d064eb6cb2fcbde6cb35c2ba02
examples: {}
texts: {}
wordings: {}
missing: {}
