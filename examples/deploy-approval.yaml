# Put your own host in both places:
#   sprout secrets set DEPLOY_TOKEN deploy.example.com
#   sprout workflows apply examples/deploy-approval.yaml --channel general
name: deploy-approval
description: A message such as "deploy v1.2" deploys once a person in the channel has approved.
trigger:
  on: message_posted
  filter: str_starts_with(trigger_text, "deploy ")
steps:
  - id: approval
    action: request_approval
    from: any
    message: "{{trigger.text | truncate(200)}}"
    timeout: 4h
  - id: deploy
    action: call_webhook
    url: https://deploy.example.com/releases
    headers:
      Authorization: Bearer {{secrets.DEPLOY_TOKEN}}
    body:
      version: "{{trigger.text | remove_first: 'deploy '}}"
      approved_by: "{{steps.approval.output.by}}"
  - id: done
    if: steps_deploy_output_status < 300
    action: add_reaction
    emoji: 🚀
  - id: not_done
    if: steps_deploy_output_status >= 300
    action: send_message
    in_thread: true
    text: The deployment was refused with status {{steps.deploy.output.status}}.
