"""Small cohorts and studies that several tests share."""

import numpy as np
import pandas as pd
import pyarrow as pa

import samefold as sf
from samefold.core.toml_text import toml_key, toml_value
from samefold.laws import LAWS

ROLES = {
    "baseline": ["W1", "W2"],
    "covariates": [[], ["L2"]],
    "treatment": ["A1", "A2"],
    "observed": ["C1", "C2"],
    "outcome": "Y",
}
KNOWN = {"treatment_probability": ["pA1", "pA2"], "observed_probability": ["pC1", "pC2"]}
SURVIVAL = {
    "baseline": ["W"],
    "covariates": [[], ["L2"], ["L3"]],
    "treatment": ["A1", "A2", "A3"],
    "observed": ["C1", "C2", "C3"],
    "outcome": ["Y1", "Y2", "Y3"],
}
PLANS = {"never": [0, 0], "rule": [1, "L2 > 0"]}
NODES = sf.Nodes(**ROLES)


def cohort(n=400, seed=0, law="selected-two-visit", **parameters):
    return pd.DataFrame(LAWS[law].draw(n, np.random.default_rng(seed), **parameters))


def continuous(frame, seed=0):
    noise = np.random.default_rng(seed).normal(size=len(frame))
    return frame.assign(Y=20 + 3 * frame.Y + frame.L2 + noise)


def two_methods(frame, subject, reference, *, roles=ROLES, plans=PLANS, **keys):
    """A study that requires `python` to match `r`."""
    return sf.Study(
        data={"frame": frame, **roles},
        plans=plans,
        methods={"python": subject, "r": reference},
        compare=[{"subject": "python", "reference": "r"}],
        **keys,
    )


def write_study(folder, **keys):
    path = folder / "study.toml"
    path.write_text("".join(f"{toml_key(key)} = {toml_value(value)}\n" for key, value in keys.items()))
    return path


def quoting(text, folder):
    """The files under `folder` that hold `text`, compressed or not."""

    def contents(path):
        if path.suffix == ".arrow":
            return repr(pa.ipc.open_file(path).read_all().to_pylist())
        return repr(pd.read_parquet(path).to_dict() if path.suffix == ".parquet" else path.read_bytes())

    return [path.name for path in folder.rglob("*") if path.is_file() and text in contents(path)]


def numbers(fit):
    return fit.table[["estimate", "se", "lower", "upper"]].to_numpy()
