# A scripted reward model.
reward:
  path: reward
  engine: format_1_plugins.Scripted
  kind: reward
