action: run
name: failures
output_dir: null
model:
  flaky:
    name: flaky
    path: flaky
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
  broken:
    name: broken
    path: broken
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
judges:
- flaky
- broken
benchmark:
  sums:
    _target_: format_1_plugins.Sums
    size: 6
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
started: '2026-12-29T13:17:50+00:00'
command: evalcluster --config-dir conf benchmark=sums model=flaky,broken model.flaky.path=flaky
  model.flaky.engine=format_1_plugins.Scripted model.broken.path=broken model.broken.engine=format_1_plugins.Scripted
  name=failures
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  sums: 737ebe7ceec18f6e58a2c0928ca79db3
examples: {}
texts: {}
wordings: {}
missing: {}
