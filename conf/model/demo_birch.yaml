# For demonstration only: an invented judge, whose replies are in demo_judged_pairs.
demo_birch:
  path: demo_birch
  kind: recorded
  engine: recorded
  format: brackets
  verdict: text
