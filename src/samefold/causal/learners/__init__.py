"""The regressions that an estimator fits."""
