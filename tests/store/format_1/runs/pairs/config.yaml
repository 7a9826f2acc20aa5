action: run
name: pairs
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
  reward:
    name: reward
    path: reward
    revision: null
    adapter: null
    adapter_revision: null
    kind: reward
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
  verdicts:
    name: verdicts
    path: verdicts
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
  scores:
    name: scores
    path: scores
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
- reward
- verdicts
- scores
benchmark:
  pairs:
    _target_: evalcluster.benchmarks.table.Table
    data:
    - pairs.csv
    columns:
      label: r1,r2,r3
    ties: true
mode:
  pairwise:
    _target_: evalcluster.modes.Pairwise
    both_orders: true
  pointwise:
    _target_: evalcluster.modes.Pointwise
    ask_for: auto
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
answers_from: []
samples: 1
answer_tokens: 64
oracle: f1
f1_threshold: 0.5
unparsed: wrong
random_labels: false
source_language: null
source_benchmark: null
reference_judge: careful
train: null
skip_trained: false
require:
  accuracy:
    min: 0.9
    max: null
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
started: '2026-12-29T13:16:22+00:00'
command: evalcluster --config-dir conf data=pairs.csv columns.label=r1,r2,r3 model=careful,terse,reward
  recorded=verdicts,scores mode=pairwise,pointwise reference_judge=careful require.accuracy.min=0.9
  name=pairs
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  pairs: 17d9209de3865976c564126eaa97873c
examples: {}
texts: {}
wordings: {}
missing: {}
