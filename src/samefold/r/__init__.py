"""R's environment, its workers and their receipts, and methods that run in R."""
