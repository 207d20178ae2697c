"""Making a study's fits: tasks, the store, users' processes, local jobs, Dask and the container."""
