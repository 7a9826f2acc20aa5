# As it judged checks, in mode pointwise.
careful:
  path: careful
  engine: format_1_plugins.Scripted
  format: brackets
  prompt:
    template: ''
    rubric: ''
    strategy: direct
    withheld: []
    scale: null
    shots: null
  verdict: probabilities
