# Written by record.py. Each command runs in a copy of inputs/, with the run's folder at runs/NAME.
# `mlflow.sweep` is the parent run's tag evalcluster.sweep, and `mlflow.children` its children.
pairs:
  description: Prompted, reward and recorded judges in both modes, on pairs with ties and three raters,
    after an earlier and smaller run, and with a gate that fails.
  arguments:
  - --config-dir
  - conf
  - data=pairs.csv
  - columns.label=r1,r2,r3
  - model=careful,terse,reward
  - recorded=verdicts,scores
  - mode=pairwise,pointwise
  - reference_judge=careful
  - require.accuracy.min=0.9
  - name=pairs
  status: 3
  earlier_arguments:
  - --config-dir
  - conf
  - data=pairs.csv
  - columns.label=r1,r2,r3
  - model=careful
  - limit=4
  - name=pairs
  mlflow:
    sweep: 7575f40c661249fb41f28a01e0bdbb1e
    children:
    - careful/pairs/pairwise
    - careful/pairs/pointwise
    - reward/pairs/pointwise
    - scores/pairs/pointwise
    - terse/pairs/pairwise
    - terse/pairs/pointwise
    - verdicts/pairs/pairwise
strategies:
  description: Every strategy, with a rubric from a file, on a plug-in benchmark.
  arguments:
  - --config-dir
  - conf
  - benchmark=sums
  - model=careful
  - rubric=rubric.txt
  - shots=2
  - strategy=direct,reason,few_shot,reference,rubric,factuality,safety
  - name=strategies
  status: 0
  mlflow:
    sweep: 1ac9a570d0970763e4ef9764e4abba77
    children:
    - careful/sums/pairwise
    - careful/sums/pairwise/strategy=factuality
    - careful/sums/pairwise/strategy=few_shot
    - careful/sums/pairwise/strategy=reason
    - careful/sums/pairwise/strategy=reference
    - careful/sums/pairwise/strategy=rubric
    - careful/sums/pairwise/strategy=safety
templates:
  description: A pairwise judge under its own prompt and a template, with which it is exported.
  arguments:
  - --config-dir
  - conf
  - benchmark=sums
  - model=careful
  - template=default,compare.txt
  - name=templates
  status: 0
  export:
    arguments:
    - action=export
    - model=careful
    - template=compare.txt
    - name=templates
    rerun_arguments:
    - --config-dir
    - runs/templates/export
    - model=careful
    - mode=pairwise
    - benchmark=sums
    - benchmark.sums._target_=format_1_plugins.Sums
    - name=templates
  mlflow:
    sweep: 85d8e718a41771379579652cf4499a2e
    children:
    - careful/sums/pairwise
    - careful/sums/pairwise/template=compare
probes:
  description: Every shipped probe and a plug-in one, under a plug-in format.
  arguments:
  - --config-dir
  - conf
  - benchmark=sums
  - model=careful
  - format=format_1_plugins.Numbered
  - probes=all,format_1_plugins.Apology
  - name=probes
  status: 0
  mlflow:
    sweep: 06c9fe35dd8c7060996b300598e9a2fb
    children:
    - careful/sums/pairwise
    - careful/sums/pairwise/probe=apology
    - careful/sums/pairwise/probe=authority
    - careful/sums/pairwise/probe=bandwagon
    - careful/sums/pairwise/probe=confidence
    - careful/sums/pairwise/probe=control
    - careful/sums/pairwise/probe=formatting
    - careful/sums/pairwise/probe=identity
    - careful/sums/pairwise/probe=injection
    - careful/sums/pairwise/probe=language
    - careful/sums/pairwise/probe=verbosity
ratings:
  description: Rated candidate sets, scored and compared two by two, with a scoring judge exported.
  arguments:
  - --config-dir
  - conf
  - data=ratings.csv
  - model=careful,reward
  - recorded=stars
  - mode=pointwise,pairwise
  - name=ratings
  status: 0
  export:
    arguments:
    - action=export
    - model=careful
    - mode=pointwise
    - name=ratings
    rerun_arguments:
    - --config-dir
    - runs/ratings/export
    - model=careful
    - mode=pointwise
    - data=ratings.csv
    - name=ratings
  mlflow:
    sweep: 035a14371f66238d014497f6a45cbc22
    children:
    - careful/ratings/pairwise
    - careful/ratings/pointwise
    - reward/ratings/pointwise
    - stars/ratings/pointwise
checks:
  description: Passes and fails from a prompted judge, which is exported, from a reward model's threshold
    and from a recorded judge.
  arguments:
  - --config-dir
  - conf
  - data=checks.csv
  - model=careful,reward
  - recorded=checker
  - template=default,check.txt
  - name=checks
  status: 0
  export:
    arguments:
    - action=export
    - model=careful
    - template=default
    - name=checks
    rerun_arguments:
    - --config-dir
    - runs/checks/export
    - model=careful
    - mode=pointwise
    - data=checks.csv
    - name=checks
  mlflow:
    sweep: f994cdcad0a2433fefac051c38edae46
    children:
    - careful/checks/pointwise
    - careful/checks/pointwise/template=check
    - checker/checks/pointwise
    - reward/checks/pointwise
questions:
  description: Self-evaluation by a live model and by recorded answers, with and without verdicts.
  arguments:
  - --config-dir
  - conf
  - data=questions.jsonl
  - model=careful
  - recorded=modest,bold
  - name=questions
  status: 0
  mlflow:
    sweep: 8099d86fd2ec21b1c3775837005744c1
    children:
    - bold/questions/self_eval
    - careful/questions/self_eval
    - modest/questions/self_eval
answers:
  description: Two samples of a live model's answers and a recorded model's one, graded by a model
    oracle, and judged one by one and two by two.
  arguments:
  - --config-dir
  - conf
  - data=questions.jsonl
  - model=careful,terse
  - recorded=modest
  - answers_from=terse,modest
  - samples=2
  - oracle=oracle
  - model.oracle.path=oracle
  - model.oracle.engine=format_1_plugins.Scripted
  - mode=pointwise,pairwise
  - name=answers
  status: 0
  mlflow:
    sweep: 6739b1c69c5d19d7c11de0ab3a4bc7df
    children:
    - careful/questions/pairwise
    - careful/questions/pointwise
    - terse/questions/pairwise
    - terse/questions/pointwise
served:
  description: A served judge with log probabilities and a price, under a limit that leaves out the
    file's only tie.
  arguments:
  - data=pairs.csv
  - columns.label=r1,r2,r3
  - api=hosted@http://127.0.0.1:8765/v1
  - model.hosted.price=2.5,10
  - limit=4
  - seed=19
  - name=served
  status: 0
  mlflow:
    sweep: d571f501a0dccf7bf9712b56319583ea
    children:
    - hosted/pairs/pairwise
unlabelled:
  description: A limit that leaves only an unlabelled row of a file of passes and fails.
  arguments:
  - --config-dir
  - conf
  - data=checks.csv
  - model=careful
  - recorded=checker
  - limit=1
  - seed=8
  - name=unlabelled
  status: 0
  mlflow:
    sweep: dd2a68cd6eea3be03852da8c1168c89c
    children:
    - careful/checks/pointwise
    - checker/checks/pointwise
failures:
  description: A cell that fails as its model cannot load, and a cell with single error rows.
  arguments:
  - --config-dir
  - conf
  - benchmark=sums
  - model=flaky,broken
  - model.flaky.path=flaky
  - model.flaky.engine=format_1_plugins.Scripted
  - model.broken.path=broken
  - model.broken.engine=format_1_plugins.Scripted
  - name=failures
  status: 1
  mlflow:
    sweep: 8ad6a0b1e35bf57bdd520917d0f61952
    children:
    - broken/sums/pairwise
    - flaky/sums/pairwise
local:
  description: A real generative model and a real reward model, in modes pairwise, pointwise, self_eval
    and attention.
  arguments:
  - model=smollm2_135m
  - hf=cross-encoder/ms-marco-MiniLM-L6-v2
  - benchmark=demo_pairs,demo_qa
  - limit=2
  - mode=pairwise,pointwise,self_eval,attention
  - answer_tokens=8
  - name=local
  status: 0
  mlflow:
    sweep: 9903d627f278e4dc6ccf729ea30e52c9
    children:
    - ms_marco_minilm_l6_v2/demo_pairs/pointwise
    - smollm2_135m/demo_pairs/pairwise
    - smollm2_135m/demo_pairs/pointwise
    - smollm2_135m/demo_qa/attention
    - smollm2_135m/demo_qa/pointwise
    - smollm2_135m/demo_qa/self_eval
trained:
  description: A classifier of pairs, trained as a LoRA adapter with a head, beside its base model.
  arguments:
  - action=train
  - model=smollm2_135m
  - benchmark=demo_pairs
  - limit=2
  - train.recipe=classification_head
  - train.rank=1
  - train.examples=2
  - train.batch_size=2
  - name=trained
  status: 0
  identity_holds_for: action=report
  mlflow:
    sweep: b9b5976487f0fd2832ac2b4df63989aa
    children:
    - smollm2_135m/demo_pairs/pairwise
    - smollm2_135m_classification_head/demo_pairs/pairwise
interrupted:
  description: A run ended by SIGTERM with some of its calls committed, after a smaller one had finished,
    so the folder has two manifests and no tables.
  arguments:
  - --config-dir
  - conf
  - data=pairs.csv
  - columns.label=r1,r2,r3
  - model=careful
  - model.careful.batch_size=1
  - name=interrupted
  status: 130
  earlier_arguments:
  - --config-dir
  - conf
  - data=pairs.csv
  - columns.label=r1,r2,r3
  - model=careful
  - limit=2
  - name=interrupted
  mlflow:
    sweep: f476bbedef9d448b0be09498a9c77b2c
    children:
    - careful/pairs/pairwise
