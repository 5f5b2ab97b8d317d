# yaml-language-server: $schema=../protocol.schema.json
triggers:
  user-message:
    description: Ask about a file. Name it with @.
    input:
      USER_MESSAGE: { type: string }
      FILES: { type: "file[]", description: CSV files, optional: true }

skills:
  tables:
    description: Working on the data

agent:
  model: anthropic/claude-sonnet-5-5
  system: system
  skills: [tables]
  agentic: true
  maxSteps: 15

handlers:
  user-message:
    Take the message:
      block: add-message
      role: user
      prompt: message
      input: [USER_MESSAGE]
      files: [FILES]
    Analyse:
      block: next-message
