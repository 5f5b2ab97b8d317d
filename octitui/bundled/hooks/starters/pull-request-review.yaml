# GitHub's webhook has an agent look at each new pull request.
name: First look at pull requests
trigger:
  type: webhook
  path: github
  secret: GITHUB_HOOK_SECRET
conditions:
  - {field: webhook.headers.x-github-event, operator: equals, value: pull_request}
  - {field: webhook.body.action, operator: in, value: [opened, reopened]}
action:
  type: spawn_agent
  role: review
  prompt: "List the risks in {{webhook.body.pull_request.html_url}}"
  notifyChannels: ["chat:current"]
