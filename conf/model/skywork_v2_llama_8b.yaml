# Skywork-Reward-V2 on Llama 3.1 8B: a reward model.
skywork_v2_llama_8b:
  path: Skywork/Skywork-Reward-V2-Llama-3.1-8B
  billions: 8
  kind: reward
  max_length: 16384 # The model was trained on texts of up to this length.
