"""Hooks and recurring tasks."""
