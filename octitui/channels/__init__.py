"""Telegram and Slack, as fronts."""
