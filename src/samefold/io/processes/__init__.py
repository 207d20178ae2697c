"""Child processes and temporary folders that cannot outlive this process."""
