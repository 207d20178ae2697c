"""The causal estimators, with their layouts, options and solvers. They use the harness as a plug-in would."""
