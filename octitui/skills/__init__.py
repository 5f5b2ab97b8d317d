"""The skill library, its router and its adapters."""
