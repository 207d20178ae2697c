"""Long data, and how it is made wide."""
