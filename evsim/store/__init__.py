"""Files: scenarios that are read, and run folders that are written."""
