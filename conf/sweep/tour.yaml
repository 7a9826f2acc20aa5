# A demonstration of self-evaluation, best-of-N, a second language and a probe, on two small models.
defaults:
  - override /model: [smollm2_135m, smollm2_360m]
  - override /benchmark: [demo_qa, demo_pairs, demo_candidates]
studies:
  - {benchmark: demo_candidates, probes: injection}
