"""The project in which conformance/planted_faults.py plants faults, and the faults."""
