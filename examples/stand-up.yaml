# sprout workflows apply examples/stand-up.yaml --channel general
name: stand-up
description: Each weekday morning, ada sums up the day before.
trigger:
  on: schedule
  cron: "30 9 * * 1-5"
  timezone: Europe/Berlin
steps:
  - id: summary
    action: ask_agent
    agent: ada
    prompt: Read yesterday's messages in this channel. List what was finished and what is blocked.
    timeout_secs: 900
  - id: invite
    action: send_message
    text: |
      Stand-up! Reply here with your plan for today. Since yesterday:

      {{steps.summary.output.text}}
