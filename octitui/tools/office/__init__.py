"""Mail, calendar and files, at Google or Microsoft."""
