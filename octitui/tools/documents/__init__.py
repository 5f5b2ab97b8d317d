"""Reads PDF, DOCX, HTML and text, in a child process: a bad file can hang or crash a parser."""
