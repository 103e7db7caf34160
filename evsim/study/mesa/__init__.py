"""A Mesa model, unchanged, in a comparison. Mesa is imported only once there is one."""
