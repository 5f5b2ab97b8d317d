# A message to your phone when an agent waits for you.
name: Approval needed
trigger:
  type: permission_requested
cooldownSeconds: 60
action:
  type: notify
  notifyChannels: ["telegram:55501234"]
  message: "{{agent.role}} asks to use {{tool.name}}."
