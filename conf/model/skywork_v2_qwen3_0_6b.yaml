# Skywork-Reward-V2 on Qwen3 0.6B: a reward model small enough for a CPU.
skywork_v2_qwen3_0_6b:
  path: Skywork/Skywork-Reward-V2-Qwen3-0.6B
  kind: reward
  max_length: 16384 # The model was trained on texts of up to this length.
