# Is a fine-tuned judge more than a classifier? Three heads on the same pairs. (arXiv 2403.02839)
defaults:
  - override /model: [llama_3_1_8b]
  - override /benchmark: [judgelm, llmbar]
  - override /mode: [pairwise]
action: train
train:
  recipe: [generation_head, classification_head, encoder]
