"""The Knowledge pane."""
