"""The options that Python and R share, and what follows from them for one sample."""
