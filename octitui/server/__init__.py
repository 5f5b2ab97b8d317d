"""Serves agents over HTTP, SSE and WebSocket."""
