"""What `samefold audit` runs by default: every R method, and every option that its adapter takes.

Each package's folder holds its part. A scenario has a Python counterpart at the pinned release's conventions, so a
release that leaves them flips a verdict. Samples are small, and `inner_folds = 2` only saves time.
"""

import tomllib
from collections.abc import Collection
from importlib.resources import files

from samefold.catalogue import REFERENCES
from samefold.causal.layouts import Study
from samefold.r.environment import on_demand_pins


def suite(packages: Collection[str] = ()) -> Study:
    """A package that is installed on demand is left out, unless it or one of its builds is among `packages`."""
    absent = {name for name, pin in on_demand_pins().items() if {name, *pin["versions"]}.isdisjoint(packages)}
    folders = [folder for folder, reference in REFERENCES.items() if reference.package not in absent]
    parts = [tomllib.loads((files(folder) / "suite.toml").read_text("utf-8")) for folder in folders]
    return Study(
        name="suite",
        title="Every option of the adapters",
        contrasts=["difference", "ratio", "odds_ratio"],
        data={"n": 300},
        compare=[comparison for part in parts for comparison in part["compare"]],
        methods={name: method for part in parts for name, method in part["methods"].items()},
        scenarios={name: scenario for part in parts for name, scenario in part["scenarios"].items()},
    )
