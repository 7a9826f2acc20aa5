# For demonstration only: an invented judge, whose replies are in demo_judged_pairs.
demo_elm:
  path: demo_elm
  kind: recorded
  engine: recorded
  format: brackets
  verdict: text
