# A demonstration: a small model and four invented judges on model-written pairs. Needs no GPU or key.
defaults:
  - override /model: [smollm2_135m, demo_ash, demo_birch, demo_cedar, demo_elm]
  - override /benchmark: [demo_judged_pairs]
