# Run self_eval, measure the attention on each part of both prompts, and test what the verdict uses.
attention:
  _target_: evalcluster.modes.Attention
