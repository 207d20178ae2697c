"""Person-visit rows, for emulated trials."""
