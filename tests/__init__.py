"""A regular package, as Ciw installs one named `tests` that would otherwise hide this one."""
