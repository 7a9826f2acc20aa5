# KUDGE: 54 Korean responses with a false fact and their intact originals, each rated alone.
kudge_pointwise_false:
  _target_: evalcluster.benchmarks.kudge.KudgeFalseRatings
  folder: kudge
  parts:
    test:
      hub: {path: HAERAE-HUB/KUDGE, name: Pointwise-False, split: test}
      files: [kudge-pointwise-falseinfo.csv, k2-eval-pointwise-falseinfo.csv, pointwise_falseinfo.csv]
    intact:
      hub: {path: HAERAE-HUB/KUDGE, name: Pairwise-False, split: test}
      files: [kudge-pairwise-falseinfo.csv, k2-eval-pairwise-falseinfo.csv, pairwise_falseinfo.csv]
  within: judge_query
  headings:
    prompt: "###The instruction to evaluate:"
    response: "###Response to evaluate:"
    reference: "###Reference Answer (Score 5):"
    rubric: "###Score Rubrics:"
  end: "###Feedback:"
  scale: [1, 5]
  slice_by: [corruption]
  buckets:
    corruption:
      of: type
      values: {word: ["*word"], sentence: [sentence], paragraph: [general], none: [none]}
