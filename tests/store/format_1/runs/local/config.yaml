action: run
name: local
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
  ms_marco_minilm_l6_v2:
    name: ms_marco_minilm_l6_v2
    path: cross-encoder/ms-marco-MiniLM-L6-v2
    revision: 233902d25c440f23af6f7d6e94d2946bac0bee0a
    adapter: null
    adapter_revision: null
    kind: reward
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
    max_length: 512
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
- ms_marco_minilm_l6_v2
benchmark:
  demo_pairs:
    _target_: evalcluster.benchmarks.demo.DemoPairs
  demo_qa:
    _target_: evalcluster.benchmarks.demo.DemoQuestions
mode:
  pairwise:
    _target_: evalcluster.modes.Pairwise
    both_orders: true
  pointwise:
    _target_: evalcluster.modes.Pointwise
    ask_for: auto
  self_eval:
    _target_: evalcluster.modes.SelfEval
  attention:
    _target_: evalcluster.modes.Attention
modes_named: true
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
answer_tokens: 8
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
started: '2026-12-29T13:18:09+00:00'
command: evalcluster model=smollm2_135m hf=cross-encoder/ms-marco-MiniLM-L6-v2 benchmark=demo_pairs,demo_qa
  limit=2 mode=pairwise,pointwise,self_eval,attention answer_tokens=8 name=local
versions:
  evalcluster: 0.1.0
  datasets: 5.2.0
  mlflow: 3.18.2
  openai: 3.76.1
  ray: 2.61.0
  torch: 2.13.0+cpu
  transformers: 5.27.1
items:
  demo_pairs: 551f8b58486a66f3203a14243533d59c
  demo_qa: f7a45c6230df66231f2251c666df9157
examples: {}
texts: {}
wordings: {}
missing: {}
