"""table.json in format 1, which described the table in a list of roles and a separate layout."""

import json
from typing import Any

from knnflow.store.records import Manifest


def upgraded_table(content: bytes, reference: bytes, manifest: Manifest) -> dict[str, Any]:
    """The record with a `spec`. `reference` is reference.json, which has the categories."""
    record: dict[str, Any] = json.loads(content)
    layout = record.pop("layout")
    categories = {column["name"]: column["categories"] for column in json.loads(reference)}
    categories[layout["target"]] = manifest.classes
    by_setting = bool(manifest.settings["keep"] or manifest.settings["read"]["categories"])
    columns = [
        {field: column[field] for field in ("name", "role", "type", "reason")}
        | {
            # Ids were guessed from names alone, so a later run looks for them afresh.
            "settled": column["role"] == "feature" and not by_setting,
            "markers": layout["missing"].get(name, ()),
            "rule": layout["rules"].get(name),
            "unit": layout["units"].get(name, ""),
            "bounds": layout["bounds"],
            "zero_one": name in layout["zero_one"],
            "categories": categories.get(name),
        }
        for name, column in ((column["name"], column) for column in record["columns"])
    ]
    patients = {layout["group_column"]: "value"} if layout["group_column"] else {}
    spec = {"columns": columns, "has_header": layout["has_header"], "patient_columns": patients}
    return record | {"spec": spec}
