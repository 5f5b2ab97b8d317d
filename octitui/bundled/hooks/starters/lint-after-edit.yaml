# A linter runs after each edit, and the agent reads what it says.
name: Lint after edits
trigger:
  type: tool_executed
  tools: [write_file, edit_file]
  feedback: true
conditions:
  - {field: tool.args.path, operator: matches, value: '\.py$'}
action:
  type: execute_tool
  tool: shell
  args:
    command: ruff check -- {{tool.args.path}}
allow: ["shell(ruff check *)"]
