# An agent reports to you on a schedule.
name: Morning summary
trigger:
  type: schedule
  cron: "30 8 * * MON-FRI"
action:
  type: spawn_agent
  prompt: List my open tasks, the most urgent first.
  notifyChannels: ["chat:current"]
