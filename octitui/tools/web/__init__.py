"""Searching the web, fetching pages, and browsers."""
