"""Random streams that depend on names, never on the order in which work is done."""

import hashlib
import json

import numpy as np


def derive_seed(*names: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:8], "big")


def stream(*names: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*names))
