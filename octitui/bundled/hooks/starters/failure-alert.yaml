# A message whenever an agent fails.
name: Failure alert
trigger:
  type: agent_failed
action:
  type: notify
  notifyChannels: ["chat:current"]
  message: "{{agent.role}} failed: {{agent.error}}"
