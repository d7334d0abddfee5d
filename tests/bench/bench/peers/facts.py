"""The catalogue as the peers get it: zones, classes and grants are worked out ahead, and all is keyed by id."""

from ..catalogue import CEILINGS, CLASSES, ZONES
from ..client import Json


def facts_of(catalogue: Json) -> Json:
    by_id = {kind: {record["id"]: record for record in records} for kind, records in catalogue.items()}
    return {
        "tools": {tool["id"]: _tool(tool, by_id["toolGroups"][tool["group"]]) for tool in catalogue["tools"]},
        "configurations": {it["id"]: _configuration(it, by_id) for it in catalogue["configurations"]},
        "admins": {user["id"]: True for user in catalogue["users"] if user["admin"]},
    }


def _tool(tool: Json, group: Json) -> Json:
    return {
        "enabled": tool["active"] and group["active"],
        "requiresAdmin": tool["requiresAdmin"],
        "group": tool["group"],
        "class": CLASSES.index(tool["dataClass"] or group["dataClass"] or "secretAdjacent"),
    }


def _configuration(configuration: Json, by_id: Json) -> Json:
    legs = [configuration, *(by_id["configurations"][fallback] for fallback in configuration["fallbacks"])]
    zone = max((_zone(leg, by_id) for leg in legs), key=ZONES.index)
    facts: Json = {"ceiling": CLASSES.index(CEILINGS[zone])}
    if configuration["allowedToolGroups"] is not None:
        facts["groups"] = dict.fromkeys(configuration["allowedToolGroups"], True)
    lists = [by_id["skills"][skill]["allowedTools"] for skill in configuration["skills"]]
    if any(lists):
        facts["granted"] = {tool: True for tools in lists for tool in tools or []}
    return facts


def _zone(configuration: Json, by_id: Json) -> str:
    def is_in_reach(model: Json) -> bool:
        if (criteria := configuration.get("criteria")) is None:
            return bool(model["id"] == configuration["model"])
        return (
            set(criteria["capabilities"]) <= set(model["capabilities"])
            and by_id["providers"][model["provider"]]["adapter"] in criteria["adapters"]
            and model["contextLength"] >= criteria["minContextLength"]
        )

    zones = [by_id["providers"][it["provider"]]["trustZone"] for it in by_id["models"].values() if is_in_reach(it)]
    return str(max(zones, key=ZONES.index, default="externalGlobal"))
