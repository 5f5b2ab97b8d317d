"""The knowledge base and notes."""
