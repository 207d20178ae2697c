"""From influence values to standard errors, contrasts and intervals."""
