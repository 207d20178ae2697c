"""The probabilities of treatment and of staying observed, and the weights that they give."""
