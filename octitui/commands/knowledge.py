"""Knowledge and tool families."""
