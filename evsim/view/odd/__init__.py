"""The "process overview and scheduling" section of an ODD description, as Markdown."""
