# For demonstration only: an invented judge, whose replies are in demo_judged_pairs.
demo_cedar:
  path: demo_cedar
  kind: recorded
  engine: recorded
  format: brackets
  verdict: text
