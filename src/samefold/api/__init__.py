"""What users call from Python. The package's top level gives each of these names."""
