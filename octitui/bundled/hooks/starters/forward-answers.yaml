# Post each finished answer to another service.
name: Forward answers
trigger:
  type: agent_completed
  roles: [general]
action:
  type: webhook
  url: "{{secret.FORWARD_URL_SECRET}}"
  body:
    text: "{{agent.output}}"
