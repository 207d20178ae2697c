"""`samefold init`: a first study file, from a data file or from an R script."""

from samefold.init.from_data import Proposal, from_data
from samefold.init.from_script import Outcome, from_script

__all__ = ["Outcome", "Proposal", "from_data", "from_script"]
