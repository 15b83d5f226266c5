# Create a Slack app from this manifest, once per organisation. docs/approvals.md has the steps.
display_information:
  name: Pawl
  description: Asks you before an agent acts.
features:
  bot_user:
    display_name: Pawl
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    # Your PAWL_PUBLIC_URL, and your organisation's id in place of ORG.
    request_url: https://pawl.example.com/slack/ORG/interactions
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
