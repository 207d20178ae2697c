"""Write docs/conventions.md from the table in samefold.causal.options.switches: python docs/render_conventions.py"""

from pathlib import Path

from samefold.catalogue import CONVENTIONS
from samefold.causal.options.presets import Depends
from samefold.causal.options.switches import SWITCHES, Options
from samefold.core.toml_text import toml_value

PAGE = Path(__file__).with_name("conventions.md")
OPENING = """# Conventions

<!-- Written by render_conventions.py from src/samefold/causal/options/switches.py and the presets. -->

The R packages estimate the same things in different ways. samefold has one engine, and each way in which they
differ is a switch on it. `conventions = "ltmle"`, `"lmtp"`, `"tmle"` (on `point_tmle` and `cv_tmle`) or `"drtmle"`
(on `dr_tmle`) sets every switch as that package does, in the releases
that the study uses, even where [the package is wrong](r-packages.md#known-faults). A switch that you set wins over
the preset. With no preset you get [the defaults](estimators.md#what-the-defaults-do-on-hard-data).

```toml
[methods.python]
use = "tmle"
conventions = "lmtp"
targeting = "pooled"
```

An empty cell means that the package agrees with the default. The stage is the first that the switch changes, as
[`samefold explain`](explain.md) reports it. The options that are not switches are in [Estimators](estimators.md).

"""


def spelled(value: object) -> str:
    if isinstance(value, Depends):
        return value.words
    return "unset" if value is None else f"`{toml_value(value)}`"


def page() -> str:
    heading = ["switch", "stage", "default", *CONVENTIONS.presets, "meaning"]
    rows = [f"| {' | '.join(cells)} |\n" for cells in (heading, ["---"] * len(heading))]
    for name, switch in SWITCHES.items():
        chosen = [preset.switches for preset in CONVENTIONS.presets.values()]
        presets = [spelled(values[name]) if name in values else "" for values in chosen]
        cells = [
            f"`{name}`",
            switch.stage,
            spelled(Options.model_fields[name].default),
            *presets,
            switch.meaning,
        ]
        rows.append(f"| {' | '.join(cells)} |\n")
    return OPENING + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page())
