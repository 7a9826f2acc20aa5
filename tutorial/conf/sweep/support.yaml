# Two versions of a shop's support bot, on two criteria, with two judges for each.
name: support
data: logs.csv
criteria:
  faithful: {kind: pass_fail, rubric: Every claim in the response is backed by the passage.}
  helpful: {kind: pass_fail, rubric: The response answers the question that was asked.}
model:
  grounded: {kind: function, path: judges.grounded, criterion: faithful}
  numbers_match: {kind: function, path: judges.numbers_match, criterion: faithful}
  on_topic: {kind: function, path: judges.on_topic, criterion: helpful}
  detailed: {kind: function, path: judges.detailed, criterion: helpful}
