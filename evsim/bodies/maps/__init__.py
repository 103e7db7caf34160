"""Reading map files into local metres."""
