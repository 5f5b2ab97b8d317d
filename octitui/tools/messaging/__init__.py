"""Sending to Telegram, Slack and the terminal."""
