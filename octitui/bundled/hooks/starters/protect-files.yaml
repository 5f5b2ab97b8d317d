# Refuse a call, and tell the agent why.
name: Leave lock files alone
trigger:
  type: before_tool
  tools: [write_file, edit_file]
conditions:
  - {field: tool.args.path, operator: matches, value: '\.lock$'}
action:
  type: deny
  message: "{{tool.args.path}} is generated. Run the package manager instead."
