"""The Protocols pane."""
