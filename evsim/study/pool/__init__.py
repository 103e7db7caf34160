"""Running tasks in other processes, on this machine or on Dask."""
