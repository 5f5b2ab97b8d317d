"""Runs code in Docker."""
