# Prometheus's four rubric sets, rated 1 to 5 by GPT-4. † except vicuna
prometheus:
  _target_: evalcluster.benchmarks.sections.Sectioned
  parts:
    vicuna:
      url: https://raw.githubusercontent.com/prometheus-eval/prometheus-eval/dcfb44272d5d0414832f5dbb8c2a05ebc2614234/eval/benchmark/data/vicuna_eval.json
      files: [vicuna_eval.json]
    mt_bench:
      url: https://raw.githubusercontent.com/prometheus-eval/prometheus-eval/dcfb44272d5d0414832f5dbb8c2a05ebc2614234/eval/benchmark/data/mt_bench_eval.json
      files: [mt_bench_eval.json]
    flask:
      url: https://raw.githubusercontent.com/prometheus-eval/prometheus-eval/dcfb44272d5d0414832f5dbb8c2a05ebc2614234/eval/benchmark/data/flask_eval.json
      files: [flask_eval.json]
    feedback:
      url: https://raw.githubusercontent.com/prometheus-eval/prometheus-eval/dcfb44272d5d0414832f5dbb8c2a05ebc2614234/eval/benchmark/data/feedback_collection_ood_test.json
      files: [feedback_collection_ood_test.json]
  columns: {subset: part, label: gpt4_score}
  within: instruction
  headings:
    prompt: "###The instruction to evaluate:"
    response: "###Response to evaluate:"
    reference: "###Reference Answer (Score 5):"
    rubric: "###Score Rubrics:"
  end: "###Feedback:"
  scale: [1, 5]
  official: prometheus
