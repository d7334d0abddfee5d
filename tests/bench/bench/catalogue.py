"""Random catalogues, and questions about them."""

import random
from dataclasses import dataclass

from .client import Json

CLASSES = [
    "publicContent",
    "editorContent",
    "sourceCode",
    "internalConfiguration",
    "systemDiagnostics",
    "secretAdjacent",
]
CEILINGS = {
    "local": "secretAdjacent",
    "privateHosted": "systemDiagnostics",
    "externalEu": "internalConfiguration",
    "externalGlobal": "editorContent",
}
ZONES = list(CEILINGS)
TRUST_LEVELS = ["untrusted", "community", "verified", "first_party"]
PROVIDERS = 8
TEAMS = [f"team-{index}" for index in range(12)]


@dataclass(frozen=True)
class Size:
    configurations: int = 50
    tools: int = 200
    users: int = 1_000
    models: int = 50

    def __str__(self) -> str:
        return f"{self.configurations:,} configurations, {self.tools:,} tools, {self.users:,} users"


def generate(rng: random.Random, size: Size) -> Json:
    groups = [f"group-{index}" for index in range(max(10, size.tools // 20))]
    tools = [_tool(rng, index, groups) for index in range(size.tools)]
    extras = max(10, size.configurations // 5)
    return {
        "providers": [
            {"id": f"provider-{i}", "adapter": f"adapter-{i}", "trustZone": ZONES[i % 4], "priority": 50 + i // 6 * 10}
            for i in range(PROVIDERS)
        ],
        "models": [_model(rng, index) for index in range(size.models)],
        "toolGroups": [
            {"id": group, "dataClass": rng.choice([*CLASSES, None]), "active": index % 10 != 9}
            for index, group in enumerate(groups)
        ],
        "tools": tools,
        "skills": [
            {
                "id": f"skill-{index}",
                "trustLevel": rng.choice(TRUST_LEVELS),
                "dataClass": rng.choice([None, *CLASSES[:2]]),
                "allowedTools": [tool["id"] for tool in rng.sample(tools, 60)] if index % 3 == 0 else None,
            }
            for index in range(extras)
        ],
        "snippets": [{"id": f"snippet-{index}", "dataClass": rng.choice(CLASSES[:3])} for index in range(extras)],
        "tasks": [{"id": f"task-{index}", "skills": [f"skill-{index}"]} for index in range(extras)],
        "configurations": [_configuration(rng, index, size, groups, extras) for index in range(size.configurations)],
        "users": [
            {
                "id": f"user-{index}",
                "admin": rng.random() < 0.05,
                "groups": rng.sample(TEAMS, 3),
                "budget": {"costPerMonth": 1_000_000} if rng.random() < 0.2 else None,
            }
            for index in range(size.users)
        ],
    }


def _model(rng: random.Random, index: int) -> Json:
    price = round(10 ** rng.uniform(-1, 1.2), 2)
    return {
        "id": f"model-{index}",
        "provider": f"provider-{index % PROVIDERS}",
        "modelId": f"model-{index}",
        "capabilities": ["chat", "streaming"] + [it for it in ("tools", "jsonMode") if rng.random() < 0.9],
        "contextLength": rng.choice([8_192, 32_768, 131_072, 200_000, 1_000_000]),
        "inputPrice": price,
        "outputPrice": round(price * 4, 2),
    }


def _tool(rng: random.Random, index: int, groups: list[str]) -> Json:
    return {
        "id": f"tool-{index}",
        "group": rng.choice(groups),
        "effect": "write" if rng.random() < 0.2 else "read",
        "dataClass": rng.choice(CLASSES[:4]) if rng.random() < 0.7 else None,
        "remote": rng.random() < 0.1,
        "requiresAdmin": rng.random() < 0.05,
        "active": rng.random() < 0.97,
    }


def _configuration(rng: random.Random, index: int, size: Size, groups: list[str], extras: int) -> Json:
    adapters = [f"adapter-{it}" for it in rng.sample(range(PROVIDERS), 3)]
    criteria = {"capabilities": ["chat"], "adapters": adapters, "minContextLength": 32_000}
    return {
        "id": f"configuration-{index}",
        **({"criteria": criteria} if index % 3 == 0 else {"model": f"model-{rng.randrange(size.models)}"}),
        "fallbacks": [f"configuration-{rng.randrange(index)}"] if index and rng.random() < 0.25 else [],
        "allowedToolGroups": rng.sample(groups, min(20, len(groups) * 7 // 10)) if rng.random() < 0.4 else None,
        "allowedUserGroups": rng.sample(TEAMS, 6) if rng.random() < 0.3 else None,
        "skills": [f"skill-{it}" for it in rng.sample(range(extras), rng.choice([0, 0, 1, 2]))],
        "snippets": [f"snippet-{it}" for it in rng.sample(range(extras), rng.choice([0, 0, 1]))],
        "systemPromptDataClass": rng.choice([None, *CLASSES[:2]]),
        "budget": {"requestsPerDay": 1_000_000_000} if rng.random() < 0.2 else None,
    }


def questions(rng: random.Random, size: Size, count: int) -> list[Json]:
    """Uniform over the catalogue; one tool in 50 is not registered."""
    return [
        {
            "configuration": f"configuration-{rng.randrange(size.configurations)}",
            "tool": f"tool-{rng.randrange(size.tools * 51 // 50)}",
            "actor": f"user-{rng.randrange(size.users)}",
        }
        for _ in range(count)
    ]
