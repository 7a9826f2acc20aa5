# For demonstration only: model-written pairs, with the replies of four invented judges.
demo_judged_pairs:
  _target_: evalcluster.benchmarks.demo.DemoJudgedPairs
  recorded: [demo_ash, demo_birch, demo_cedar, demo_elm]
