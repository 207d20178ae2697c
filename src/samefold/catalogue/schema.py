"""A JSON schema of study files, for editors. It is made from the models that check them."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from samefold.catalogue import CATALOGUE
from samefold.causal.layouts import Shape
from samefold.causal.options.switches import meaning
from samefold.causal.wide.nodes import Nodes
from samefold.core.method import MethodUse, PluginOptions
from samefold.core.settings import Settings
from samefold.study.study_file import Origin

TITLE = "A samefold study"


def schema_text() -> str:
    kinds = {use: kind.options for use, kind in CATALOGUE.methods.items()}
    tables: list[type[Settings]] = [PluginOptions, *dict.fromkeys(kinds.values())]
    models: list[type[Settings]] = [CATALOGUE.study, Origin, Nodes, Shape, MethodUse, *tables]
    references, whole = models_json_schema([(model, "validation") for model in models])

    def of(model: type) -> dict[str, Any]:
        return whole["$defs"][references[model, "validation"]["$ref"].rpartition("/")[2]]  # type: ignore[no-any-return]

    usage = of(MethodUse)["properties"]
    usage["use"]["examples"] = list(kinds)
    for options in tables:
        for name, entry in of(options)["properties"].items():
            entry["description"] = meaning(options, name)
        of(options)["properties"] |= usage
    uses = [({"const": use}, options) for use, options in kinds.items()] + [
        ({"pattern": r"\.\w+:"}, PluginOptions)
    ]
    by_use = [
        {"if": {"properties": {"use": use}}, "then": references[options, "validation"]}
        for use, options in uses
    ]
    for definition in whole["$defs"].values():
        definition.pop("required", None)  # a scenario may supply the key
    study = of(CATALOGUE.study)
    del study["properties"]["folder"], of(Origin)["properties"]["frame"]
    of(Origin)["properties"] |= of(Nodes)["properties"] | of(Shape)["properties"]
    study["properties"]["data"] = references[Origin, "validation"]
    method = {"required": ["use"], "properties": {"use": usage["use"]}, "allOf": by_use}
    study["properties"]["methods"]["additionalProperties"] = method
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": TITLE}
    return json.dumps(study | heading | whole) + "\n"
