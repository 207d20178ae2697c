"""A user's R function as a method."""

from dataclasses import dataclass

from samefold.core.fit import Fit
from samefold.core.method import PluginOptions
from samefold.core.returned import completed
from samefold.core.sample import FOLD, Sample
from samefold.r.messages import Reply
from samefold.r.r_method import Call, RMethod


@dataclass(frozen=True)
class RPlugin(RMethod):
    installed: tuple[str, ...]  # the pinned packages that it may call

    @property
    def adapter(self) -> str:
        return "plugin"

    @property
    def r_packages(self) -> tuple[str, ...]:
        return self.installed

    def call(self, sample: Sample, options: PluginOptions) -> Call:
        assert self.plugin is not None
        folds = [FOLD] * (FOLD in sample.columns)
        described = {
            "file": str(self.plugin.file),
            "name": self.plugin.name,
            **options.model_dump(),
            "frame": sample.own_columns,
            "nodes": sample.roles.model_dump(),
            **{
                kind: {name: {"columns": c} for name, c in frames.items()}
                for kind, frames in sample.frames.items()
            },
            "folds": next(iter(folds), None),
        }
        framed = [
            name for frames in sample.frames.values() for frame in frames.values() for name in frame.values()
        ]
        # The file counts by its contents, and a role that a later release adds is one that no study has set.
        asked = described | {"file": None, "nodes": sample.roles.model_dump(exclude_defaults=True)}
        return Call(self.adapter, described, [*sample.own_columns, *folds, *framed], asked=asked)

    def read(self, reply: Reply, sample: Sample, options: PluginOptions, detail: bool) -> Fit:
        groups = {
            str(number): name for frames in sample.frames.values() for number, name in enumerate(frames, 1)
        }
        stages = {
            (name, groups.get(group, ""), int(step)): values
            for key, values in reply.vectors.items()
            if key.startswith("stage/")
            for name, group, step in [key.removeprefix("stage/").rsplit("/", 2)]
        }
        return completed({"estimand": reply.estimands, **reply.columns}, stages, sample)  # type: ignore[dict-item]
