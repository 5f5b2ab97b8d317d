"""Agents that are defined in YAML and prompts."""
