# A scripted judge that is mostly right, read by its probabilities.
careful:
  path: careful
  engine: format_1_plugins.Scripted
