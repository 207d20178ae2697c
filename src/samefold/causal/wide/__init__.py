"""One row per subject: roles, checks, plans and folds."""
