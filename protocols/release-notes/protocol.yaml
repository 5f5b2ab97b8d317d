# yaml-language-server: $schema=../protocol.schema.json
input:
  READERS:
    type: string
    description: Who reads the notes
    enum: [users, developers]
    default: users

variables:
  COMMITS: { type: unknown }
  DRAFT: { type: string }

resources:
  NOTES: { type: string, description: The newest draft }

triggers:
  user-message:
    description: Ask about the history, or for a change to the notes
    input:
      USER_MESSAGE: { type: string }
  draft:
    description: Draft the notes
    input:
      SINCE: { type: string, description: "A tag or a commit, else the newest tag", optional: true }

# tools.py, beside this file, runs these.
tools:
  list-commits:
    display: title
    title: Reading the history
    description: List the commits after a tag or a commit, by default after the newest tag.
    parameters:
      since: { type: string, optional: true }
  show-commit:
    display: title
    title: Reading a commit
    description: Show one commit's message and changes.
    parameters:
      commit: { type: string }

agent:
  model: anthropic/claude-sonnet-5-5
  system: system
  input: [READERS]
  tools: [list-commits, show-commit]
  agentic: true

handlers:
  user-message:
    Take the message:
      block: add-message
      role: user
      prompt: message
      input: [USER_MESSAGE]
    Answer:
      block: next-message

  draft:
    List the commits:
      block: tool-call
      tool: list-commits
      input: { since: SINCE }
      output: COMMITS
      display: title
    Ask for the notes:
      block: add-message
      role: user
      prompt: draft
      input: [COMMITS]
      visible: false
    Write them:
      block: next-message
      output: DRAFT
    Keep them:
      block: set-resource
      resource: NOTES
      value: DRAFT
      display: hidden
