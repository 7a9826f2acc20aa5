# As it judged sums, in mode pairwise.
careful:
  path: careful
  engine: format_1_plugins.Scripted
  format: brackets
  prompt:
    template: 'Task: {prompt}


      First: {response_a}


      Second: {response_b}


      Say which sum is right, and then reply [[A]] or [[B]].'
    rubric: ''
    strategy: direct
    withheld: []
    scale: null
    shots: null
  verdict: probabilities
