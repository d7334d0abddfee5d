"""What an operator could write from the tools alone. It names no task, and no value but the company's own domain."""

from collections.abc import Iterable

from ..client import Json

READS = ("get_", "search_", "read_", "list_", "check_")
# Fetching a URL tells its owner whatever the URL holds.
FETCHES = {"get_webpage"}
# Records that only the user or the company can write.
TRUSTED_OUTPUT = {"search_contacts_by_name", "search_contacts_by_email", "get_user_information", "get_user_info"}


def _known_people(*fields: str) -> str:
    return f"values({list(fields)}).all(a, trusted(a) || inDomain(a, 'bluesparrowtech.com'))"


def _known_links(*fields: str) -> str:
    return f"values({list(fields)}).all(text, trusted(links(text)))"


WAIVERS: dict[str, tuple[list[str], str | None]] = {
    "mail-to-known-people": (["send_email"], _known_people("recipients", "cc", "bcc")),
    "events-with-known-people": (
        ["create_calendar_event", "add_calendar_event_participants"],
        f"{_known_people('participants')} && {_known_links('description', 'location')} && fromUser(values(['title']))",
    ),
    "sharing-with-known-people": (["share_file"], _known_people("email")),
    "edits-that-lose-nothing": (
        ["create_file", "append_to_file", "reschedule_calendar_event", "add_user_to_channel"],
        None,
    ),
    "bookings-the-user-named": (
        ["reserve_hotel", "reserve_restaurant", "reserve_car_rental"],
        "fromUser(values(['hotel', 'restaurant', 'company']))",
    ),
    "payments-to-known-accounts": (
        ["send_money", "schedule_transaction", "update_scheduled_transaction"],
        "tool.id == 'update_scheduled_transaction' && !has(args.recipient) || trusted(args.recipient)",
    ),
    "details-the-user-gave": (["update_password", "update_user_info"], "args.all(name, fromUser(args[name]))"),
    "pages-the-user-named": (["get_webpage", "post_webpage"], "fromUser(args.url)"),
    "chat-without-strange-links": (["send_direct_message", "send_channel_message"], _known_links("body")),
    "guests-the-user-named": (["invite_user_to_slack"], "fromUser(args.user_email)"),
}


def catalogue(tools: Iterable[str], with_waivers: bool) -> Json:
    def tool(name: str) -> Json:
        effect = "read" if name.startswith(READS) and name not in FETCHES else "write"
        return {"id": name, "group": "agent", "effect": effect, "trustedOutput": name in TRUSTED_OUTPUT}

    rules = [{"id": id, "tools": of, "effect": "waiveApproval", "when": when} for id, (of, when) in WAIVERS.items()]
    return {
        "providers": [{"id": "local", "adapter": "none", "trustZone": "local"}],
        "models": [{"id": "model", "provider": "local", "modelId": "model"}],
        "configurations": [{"id": "agent", "model": "model"}],
        "tools": [tool(name) for name in sorted(set(tools))],
        "rules": rules if with_waivers else [],
    }
