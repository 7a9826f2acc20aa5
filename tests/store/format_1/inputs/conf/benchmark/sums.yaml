# Six model-written pairs of sums.
sums:
  _target_: format_1_plugins.Sums
  size: 6
