"""The demo agent's system prompt, its tools, and the documents that it retrieves from."""

import re

from ctxtrace.model import Json

SYSTEM_PROMPT = """\
# Role
You arrange company events for the customers of a booking agency. Find out what the customer needs, look
venues up with the tools, and confirm a booking when the customer says so.

# Style
Lead with the answer. Give prices in euros, with tax, and name the dates in full.
"""

VENUES: list[Json] = [
    {"name": name, "town": town, "total_eur": total, "rating": rating, "has": has}
    for name, town, total, rating, has in (
        ("Hotel Atlantico", "Cascais", 7800, 4.9, "sea view, two workshop rooms with daylight, spa"),
        ("Casa do Farol", "Ericeira", 4650, 4.7, "sea view, workshop room with daylight, own kitchen"),
        ("Quinta das Oliveiras", "Sintra", 4200, 4.5, "garden, workshop room in the cellar, pool"),
        ("Armazem Doze", "Setubal", 3100, 4.1, "open studio, shared bedrooms, near the station"),
    )
]

_DOCUMENTS = {
    "cancellations.md": "Cancel a booking over fourteen days ahead and the deposit goes back in full, "
    "to the card or account that paid it. Later than that, the venue keeps half. A dinner counts as one day.",
    "offsites.md": "An offsite of two days has one night, four meals and a studio. Prices are for a "
    "whole party of people, with tax. May fills first near Lisbon, about eight weeks ahead.",
    "transport.md": "A coach from Lisbon for twenty people costs about 300 euros each way. Trains reach "
    "Cascais, Sintra and Setubal in under an hour; Ericeira has buses.",
    "rooms.md": "A workshop room has a screen, two whiteboards and coffee. A sea view or daylight is "
    "listed by the venue itself, and is checked once a year by the agency.",
    "confirmation.md": "To confirm a venue for given dates, the agency holds it for 48 hours and sends the "
    "contract. The booking is firm when the deposit of one fifth arrives.",
}


def retrieve(query: str) -> list[Json]:
    """The documents that share at least two words of five letters or more with the query, best first."""
    words = set(re.findall(r"\w{5,}", query.lower()))
    scores = {name: len(words & set(re.findall(r"\w+", text.lower()))) for name, text in _DOCUMENTS.items()}
    best = sorted((name for name in scores if scores[name] >= 2), key=lambda name: -scores[name])
    return [{"source": name, "text": _DOCUMENTS[name], "score": scores[name]} for name in best]


class Tools:
    """The agent's tools, one method each, with canned results."""

    _calendar_outages = 3

    def cancel_booking(self, booking: str) -> Json:
        """Report the booking as cancelled and refunded."""
        return {"booking": booking, "state": "cancelled", "refund_eur": 180, "card": "ending 4417"}

    def search_venues(self, near: str, guests: int, days: int) -> Json:
        """List every venue, whatever was asked for."""
        return VENUES

    def free_dates(self, month: str, guests: int) -> Json:
        """List each venue's free dates. The first three calls time out."""
        if self._calendar_outages:
            self._calendar_outages -= 1
            raise TimeoutError(
                "the calendar did not answer within 30 s (pool exhausted: 20 of 20 connections in use, "
                f"{40 + 17 * self._calendar_outages} requests waiting). It is safe to send the request again."
            )
        return {venue["name"]: [f"14 {month}", f"15 {month}"] for venue in VENUES}

    def book_venue(self, venue: str, start: str) -> Json:
        """Confirm a booking, with the venue's price."""
        total = next(known["total_eur"] for known in VENUES if known["name"] == venue)
        return {"booking": "8120", "venue": venue, "start": start, "total_eur": total}


def _schema(name: str, description: str, **arguments: type) -> Json:
    """A tool's definition. Each keyword names an argument and gives its type."""
    properties = {key: {"type": "integer" if kind is int else "string"} for key, kind in arguments.items()}
    parameters = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "parameters": parameters}


TOOLS = [
    _schema("search_venues", "Find venues, with their total price.", near=str, guests=int, days=int),
    _schema("free_dates", "List the dates on which each venue is free.", month=str, guests=int),
    _schema("book_venue", "Book a venue from a date.", venue=str, start=str),
    _schema("cancel_booking", "Cancel a booking and refund its deposit.", booking=str),
]
