display_information:
  name: octitui
features:
  bot_user:
    display_name: octitui
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot: ["chat:write", "app_mentions:read", "im:history", "channels:read", "channels:history"]
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events: [app_mention, message.im]
