# A message on a schedule, with no model call.
name: Weekly reminder
trigger:
  type: schedule
  cron: "0 16 * * FRI"
action:
  type: notify
  notifyChannels: ["chat:current"]
  message: Time to write the weekly update.
