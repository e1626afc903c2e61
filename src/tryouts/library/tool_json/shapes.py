"""Six JSON Schemas, each with a generator of requests in plain words and the JSON that they call for."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random
from typing import Any, NamedTuple

from tryouts.kit.generators import object_schema

PEOPLE = ("Amara", "Björn", "Chen", "Dalia", "Émile", "Farid", "Greta", "Hiro", "Inés", "Jonas", "Kavya", "Leon")
CITIES = ("Oslo", "Lima", "Accra", "Hanoi", "Porto", "Kraków", "Perth", "Quito", "Turin", "Osaka")
WARES = ("bolt", "hinge", "washer", "bracket", "gasket", "spring", "rivet", "clamp")
FOLDERS = ("notes", "temp", "reports", "backup", "users", "fonts")  # after a backslash, each looks like an escape

TEXT, WHOLE, NUMBER, FLAG = ({"type": kind} for kind in ("string", "integer", "number", "boolean"))


class PlainRequest(NamedTuple):
    text: str
    value: dict[str, Any]


class JsonShape(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    request: Callable[[Random], PlainRequest]


def _array_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _enum_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _random_meeting(random: Random) -> PlainRequest:
    day, hour = date(2031, 1, 1) + timedelta(random.randrange(365)), random.randint(1, 6)
    *guests, absent = random.sample(PEOPLE, random.randint(3, 4))
    length, minutes = random.choice([("half an hour", 30), ("an hour and a half", 90), ("two hours", 120)])
    return PlainRequest(
        f"Book {length} on {day.day} {_MONTHS[day.month - 1]} {day.year} at {hour} pm with {' and '.join(guests)}. "
        f"{absent} is away and should not be invited.",
        {"date": day.isoformat(), "time": f"{hour + 12}:00", "minutes": minutes, "guests": guests},
    )


def _random_order(random: Random) -> PlainRequest:
    items = [{"name": name, "quantity": random.randint(2, 90)} for name in random.sample(WARES, random.randint(1, 4))]
    city, postcode, express = random.choice(CITIES), f"0{random.randint(1000, 9999)}", random.random() < 0.5
    listed = ", ".join(f'{item["quantity"]} of "{item["name"]}"' for item in items)
    return PlainRequest(
        f"Order {listed}, for {city}, postcode {postcode}. {'Send it express' if express else 'No need for express'}.",
        {"items": items, "address": {"city": city, "postcode": postcode}, "express": express},
    )


def _random_file_edit(random: Random) -> PlainRequest:
    path = "\\".join(["C:", *random.sample(FOLDERS, 2), f"{random.choice(WARES)}.txt"])
    lines = [f'{random.choice(PEOPLE)} said "{random.choice(CITIES)}"', f"size = {{{random.randint(2, 99)}}}"]
    action, mode = random.choice([("Add to the end of", "append"), ("Replace all that is in", "overwrite")])
    return PlainRequest(
        f"{action} the file {path} (lines below, no line break after the last):\n{lines[0]}\n{lines[1]}",
        {"path": path, "content": "\n".join(lines), "mode": mode},
    )


def _random_ticket_update(random: Random) -> PlainRequest:
    number, person = random.randint(100, 9999), random.choice([None, random.choice(PEOPLE)])
    words, status = random.choice([("Close", "closed"), ("Reopen", "open"), ("Block", "blocked")])
    owner = f"give it to {person}" if person else "leave it with nobody"
    return PlainRequest(f"{words} ticket #{number} and {owner}.", {"id": number, "status": status, "assignee": person})


def _random_search(random: Random) -> PlainRequest:
    ware, cents, limit = random.choice(WARES), random.randint(105, 9995), random.choice([None, random.randint(2, 30)])
    words, order = random.choice([("cheapest", "ascending"), ("dearest", "descending")])
    return PlainRequest(
        f'Look for "{ware}" at no more than ${cents / 100:.2f}, {words} first.' + (f" Show {limit}." if limit else ""),
        {"query": ware, "max_price": cents / 100, "price_order": order} | ({"limit": limit} if limit else {}),
    )


def _random_weather_log(random: Random) -> PlainRequest:
    city, wrong = random.sample(CITIES, 2)
    below, above = random.randint(11, 199) / 10, random.randint(11, 99) / 10
    return PlainRequest(
        f"Log the station in {wrong}, sorry, I mean {city}: first {below} degrees below zero, then {above} above. "
        "It raised no alerts.",
        {"station": city, "celsius": [-below, above], "alerts": []},
    )


_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

_DATE = TEXT | {"pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "description": "YYYY-MM-DD"}
_TIME = TEXT | {"pattern": "^[0-9]{2}:[0-9]{2}$", "description": "24-hour HH:MM"}
_MEETING = object_schema(date=_DATE, time=_TIME, minutes=WHOLE, guests=_array_of(TEXT))
_ITEMS = _array_of(object_schema(name=TEXT, quantity=WHOLE))
_ORDER = object_schema(items=_ITEMS, address=object_schema(city=TEXT, postcode=TEXT), express=FLAG)
_FILE_EDIT = object_schema(path=TEXT, content=TEXT, mode=_enum_of("append", "overwrite"))
_TICKET = object_schema(id=WHOLE, status=_enum_of("open", "blocked", "closed"), assignee={"type": ["string", "null"]})
_SORTING = _enum_of("ascending", "descending")
_SEARCH = object_schema("limit", query=TEXT, max_price=NUMBER, price_order=_SORTING, limit=WHOLE)
_WEATHER = object_schema(station=TEXT, celsius=_array_of(NUMBER), alerts=_array_of(TEXT))

SHAPES = (
    JsonShape("book_meeting", "Put a meeting in the calendar.", _MEETING, _random_meeting),
    JsonShape("place_order", "Order parts for delivery.", _ORDER, _random_order),
    JsonShape("write_file", "Write text to a file.", _FILE_EDIT, _random_file_edit),
    JsonShape("update_ticket", "Change a ticket's status and assignee.", _TICKET, _random_ticket_update),
    JsonShape("search_parts", "Search the catalogue of parts.", _SEARCH, _random_search),
    JsonShape("log_weather", "Record a station's readings.", _WEATHER, _random_weather_log),
)
