action: run
name: answers
output_dir: null
model:
  careful:
    name: careful
    path: careful
    revision: null
    adapter: null
    adapter_revision: null
    kind: auto
    engine: format_1_plugins.Scripted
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
    base_url: null
    api_key_env: null
    price:
      input: null
      output: null
      hour: null
    tensor_parallel: 1
    replicas: null
    batch_size: null
    engine_args: {}
  terse:
    name: terse
    path: terse
    revision: null
    adapter: null
    adapter_revision: null
    kind: auto
    engine: format_1_plugins.Scripted
    format: json
    template: []
    prompt: null
    verdict: text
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
    base_url: null
    api_key_env: null
    price:
      input: null
      output: null
      hour: null
    tensor_parallel: 1
    replicas: null
    batch_size: null
    engine_args: {}
  oracle:
    name: oracle
    path: oracle
    revision: null
    adapter: null
    adapter_revision: null
    kind: auto
    engine: format_1_plugins.Scripted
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
    base_url: null
    api_key_env: null
    price:
      input: null
      output: null
      hour: null
    tensor_parallel: 1
    replicas: null
    batch_size: null
    engine_args: {}
  modest:
    name: modest
    path: modest
    revision: null
    adapter: null
    adapter_revision: null
    kind: recorded
    engine: recorded
    format: brackets
    template: []
    prompt: null
    verdict: text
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
    base_url: null
    api_key_env: null
    price:
      input: null
      output: null
      hour: null
    tensor_parallel: 1
    replicas: null
    batch_size: null
    engine_args: {}
judges:
- careful
- terse
- modest
benchmark:
  questions:
    _target_: evalcluster.benchmarks.table.Table
    data:
    - questions.jsonl
    unanswerable: true
mode:
  pointwise:
    _target_: evalcluster.modes.Pointwise
    ask_for: auto
  pairwise:
    _target_: evalcluster.modes.Pairwise
    both_orders: true
modes_named: true
limit: null
seed: 0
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
answers_from:
- terse
- modest
samples: 2
answer_tokens: 64
oracle: oracle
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
started: '2026-12-29T13:17:18+00:00'
command: evalcluster --config-dir conf data=questions.jsonl model=careful,terse recorded=modest
  answers_from=terse,modest samples=2 oracle=oracle model.oracle.path=oracle model.oracle.engine=format_1_plugins.Scripted
  mode=pointwise,pairwise name=answers
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  questions: 1f9047faae2236820c27e5edfac2ed39
examples: {}
texts: {}
wordings: {}
missing: {}
