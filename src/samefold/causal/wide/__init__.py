"""Reading, node roles, checks, plans, folds and Arrow files."""
