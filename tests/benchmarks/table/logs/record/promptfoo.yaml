# `promptfoo eval --config promptfoo.yaml --output promptfoo.json` writes promptfoo.json.
prompts: ["{{answer}}"]
providers: [echo]
defaultTest:
  assert:
    - {type: javascript, value: "output !== '7'", metric: correct}
    - {type: contains, value: "1", metric: has_one}
tests:
  - {vars: {question: "What is 2 + 2?", answer: "4"}, metadata: {label: pass}}
  - {vars: {question: "What is 3 + 3?", answer: "7"}, metadata: {label: fail}}
  - {vars: {question: "What is 4 + 4?", answer: "8"}, metadata: {label: pass}}
  - {vars: {question: "What is 5 + 5?", answer: "11"}, metadata: {label: fail}}
