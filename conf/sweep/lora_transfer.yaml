# What does tuning a model to answer, or to judge, do to the other skill? (arXiv 2606.28050)
defaults:
  - override /model: [llama_3_1_8b]
  - override /benchmark: [squad_v2, drop, hotpotqa, musique]
  - override /mode: [self_eval]
action: train
train:
  recipe: [generate, evaluate, both]
