"""The change preview beside the two matrices that it compares."""

import random
from collections.abc import Iterator
from functools import partial

from .. import catalogue
from ..background import repeating
from ..client import Json, encode
from ..figures import Row, in_turn
from ..options import Options, ensure
from ..server import fresh_llmgov
from ..wrk import Load, Result, p99s, posts
from .decisions import DECIDE

PATH = "/v1/simulations/change"
SIZE = catalogue.Size(configurations=200, tools=1_000, users=10_000)


def change(records: Json) -> Json:
    """Trusts the first provider least, and raises the floor for skills."""
    first, *others = records["providers"]
    providers = [first | {"trustZone": "externalGlobal"}, *others]
    return {"settings": {"skills.minTrustLevel": "verified"}, "catalogue": {"providers": providers}}


def run(options: Options) -> Iterator[Row | str]:
    rng = random.Random(options.seed)
    records = catalogue.generate(rng, SIZE)
    with fresh_llmgov(options, records) as server:
        client = server.admin
        differences = client.json("POST", PATH, change(records))["totals"]["tools"]
        ensure(differences, "the preview finds no difference")
        preview = partial(client.seconds, "POST", PATH, encode(change(records)))
        matrix = partial(client.seconds, "GET", "/v1/simulations/matrix?actor=user-0")
        previews, matrices = in_turn(options.rounds, preview, lambda: matrix() + matrix())
        decide = Load(options, server.new_client(), posts(DECIDE, catalogue.questions(rng, SIZE, 5_000)), connections=4)

        def decide_meanwhile() -> Result:
            with repeating(preview):
                return decide()

        meanwhile, usual = in_turn(options.rounds, decide_meanwhile, decide)
        # The recorded traffic that a preview counts is now that of those decisions.
        (with_traffic,) = in_turn(options.rounds, preview)
        events = int(server.sql("SELECT count(*) FROM events"))
    yield (
        f"{SIZE}. The change lowers a provider's zone and raises the skills' trust floor, which alters {differences:,} "
        "tool verdicts. Live decisions run on 4 connections, while one preview follows another."
    )
    yield Row("change preview", "ms", previews, "two whole matrices", matrices, at_most=1.5)
    yield Row(f"the same with {events:,} recorded events", "ms", with_traffic, "two whole matrices", matrices)
    yield Row("p99 of decisions meanwhile", "ms", p99s(meanwhile), "usual", p99s(usual))
