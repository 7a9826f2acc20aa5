# As it judged ratings, in mode pointwise.
careful:
  path: careful
  engine: format_1_plugins.Scripted
  format: brackets
  prompt:
    template: ''
    rubric: ''
    strategy: direct
    withheld: []
    scale:
    - 1
    - 5
    shots: null
  verdict: probabilities
