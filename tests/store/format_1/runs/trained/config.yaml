action: train
name: trained
output_dir: null
model:
  smollm2_135m:
    name: smollm2_135m
    path: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    adapter: null
    adapter_revision: null
    kind: generative
    engine: transformers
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
    dtype: float32
    temperature: null
    max_tokens: null
    max_length: 8192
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
  smollm2_135m_classification_head:
    name: smollm2_135m_classification_head
    path: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    adapter: runs/trained/models/smollm2_135m_classification_head-2625f60d
    adapter_revision: bd73ae58d3ef6f14287f1525f9a25825
    kind: classifier
    engine: transformers
    format: brackets
    template: []
    prompt: null
    verdict: probabilities
    native_scheme: null
    home: demo_pairs
    tuned_from: smollm2_135m
    ability: {}
    billions: null
    reward_label: null
    trust_remote_code: false
    dtype: float32
    temperature: null
    max_tokens: null
    max_length: 8192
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
- smollm2_135m
- smollm2_135m_classification_head
benchmark:
  demo_pairs:
    _target_: evalcluster.benchmarks.demo.DemoPairs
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
limit: 2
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
train:
  recipe:
  - classification_head
  model: []
  encoder: answerdotai/ModernBERT-base
  benchmark: demo_pairs
  held_out: 0.5
  examples: 2
  batch_size: 2
  rank: 1
  learning_rate: 0.0002
  encoder_learning_rate: 3.0e-05
  checkpoint_seconds: 120.0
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
started: '2026-12-29T13:19:15+00:00'
command: evalcluster action=train model=smollm2_135m benchmark=demo_pairs limit=2
  train.recipe=classification_head train.rank=1 train.examples=2 train.batch_size=2
  name=trained
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  demo_pairs: e2e96616eca112d721395c7e73ceab39
examples: {}
texts: {}
wordings: {}
missing: {}
