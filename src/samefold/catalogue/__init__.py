"""The one list of built-in methods, layouts, laws and studies, which is handed to the harness."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from samefold import references
from samefold.causal import layouts
from samefold.causal.estimator_method import EstimatorMethod
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.options.model_checks import cross_fit_on_own_folds
from samefold.causal.options.presets import Conventions
from samefold.causal.options.switches import Options
from samefold.causal.wide.nodes import Nodes
from samefold.core.method import MethodKind, PluginOptions
from samefold.execution.python_plugin import PythonPlugin
from samefold.laws import LAWS
from samefold.r.r_plugin import RPlugin
from samefold.references.calls import SHARED_FAULTS
from samefold.references.reference import PackageMethod, Reference
from samefold.study.declaration import Declaration
from samefold.study.offer import Catalogue
from samefold.study.study_file import StudyFile

# By the module that is each one's folder.
REFERENCES: dict[str, Reference] = {
    folder.name: import_module(folder.name).REFERENCE
    for folder in iter_modules(references.__path__, f"{references.__name__}.")
    if folder.ispkg
}
CONVENTIONS = Conventions(
    {r.preset.name: r.preset for r in REFERENCES.values() if r.preset},
    SHARED_FAULTS | {code: fault for r in REFERENCES.values() for code, fault in r.faults.items()},
)
FOR_PLUGINS = tuple(reference.package for reference in REFERENCES.values() if reference.for_plugins)

_ESTIMATORS = {
    name: MethodKind(
        estimator.options,
        partial(EstimatorMethod, conventions=CONVENTIONS),
        cross_fit_on_own_folds if issubclass(estimator.options, Options) else lambda usage: {},
    )
    for name, estimator in PYTHON_METHODS.items()
}
_PACKAGES = {
    f"r:{name}": MethodKind(
        function.options,
        partial(PackageMethod, reference=reference, function=function, conventions=CONVENTIONS),
        function.implied,
    )
    for reference in REFERENCES.values()
    for name, function in reference.functions.items()
}
CATALOGUE = Catalogue(
    home=f"{__name__}:CATALOGUE",
    study=layouts.Study,
    studies=Path(__file__).with_name("studies"),
    methods=_ESTIMATORS | _PACKAGES,
    plugins={
        ".py": MethodKind(PluginOptions, PythonPlugin),
        ".r": MethodKind(PluginOptions, partial(RPlugin, installed=FOR_PLUGINS)),
    },
    laws=LAWS,
    layout_keys=[*Nodes.model_fields, *layouts.Shape.model_fields],
    layout=layouts.layout,
)


def declare(
    study: str | Path | StudyFile,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    r: Sequence[str] = (),
    only: Sequence[str] = (),
    reread: bool = False,
) -> Declaration:
    loaded = CATALOGUE.load(study)
    if seed is not None:
        loaded = loaded.model_copy(update={"seed": seed})
    return Declaration(loaded, CATALOGUE, replicates, _several(r), _several(only), reread)


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
