"""The modeller's own code: which files hold it, what it is made of, and what it uses."""
