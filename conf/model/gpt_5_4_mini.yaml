# GPT-5.4 mini through OpenAI's API, with the key in OPENAI_API_KEY.
gpt_5_4_mini:
  path: gpt-5.4-mini-2026-03-17
  engine: openai
  price: {input: 0.75, output: 4.5} # These were the prices in December 2026.
  engine_args:
    reasoning_effort: none # Any other effort rules out probabilities and a temperature.
