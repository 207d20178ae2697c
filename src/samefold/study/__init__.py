"""The study file, and the scenarios that it expands into."""
