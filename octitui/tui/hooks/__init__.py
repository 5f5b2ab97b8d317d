"""The Hooks pane."""
