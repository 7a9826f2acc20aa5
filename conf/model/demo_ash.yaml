# For demonstration only: an invented judge, whose replies are in demo_judged_pairs.
demo_ash:
  path: demo_ash
  kind: recorded
  engine: recorded
  format: brackets
  verdict: text
