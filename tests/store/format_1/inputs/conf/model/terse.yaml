# A scripted judge that is often wrong, read from its JSON.
terse:
  path: terse
  engine: format_1_plugins.Scripted
  verdict: text
  format: json
