"""Simulated logs whose mechanisms lie outside the grammar, for a language model to find.

Each has the description that its team might write, which does not give the formula. The prompts are tuned
on `PRACTICE` alone.
"""

import numpy as np
import pandas as pd

from benchmarks.worlds import DAY, HOUR, ITEMS, REQUESTS, SHOWN, USERS, Rng, Table, World
from frozen.contracts import Array


def carpool(rng: Rng) -> World:
    """A ride appeals if it passes near both ends of the trip, in the right direction."""

    def planted(log: pd.DataFrame) -> pd.Series:
        pickup, dropoff, start, end = (
            log[f"{name}_x"] + 1j * log[f"{name}_y"] for name in ("pickup", "dropoff", "start", "end")
        )
        detour = abs(pickup - start) + abs(dropoff - pickup) + abs(end - dropoff) - abs(end - start)
        return -0.045 * detour - 0.05 * log.fare

    def points(count: int, *names: str) -> Table:
        return {
            f"{name}_{axis}": ("number", rng.uniform(0, 40, count).round(1))
            for name in names
            for axis in "xy"
        }

    description = (
        "Commuter carpooling. A rider enters a trip and sees six drivers' regular rides; clicked means that "
        "they asked for a seat. pickup and dropoff are the rider's trip, start and end the driver's route, "
        "all in km on our city grid. fare is in euros, and kind is the class of car."
    )
    rides = points(ITEMS, "start", "end") | {"fare": ("number", rng.uniform(3, 15, ITEMS).round(1))}
    return World(
        planted, items=rides, requests=points(REQUESTS, "pickup", "dropoff"), description=description
    )


def dj_sets(rng: Rng) -> World:
    """The next track must be near the playing one on the wheel of keys, and in tempo or at half or double."""

    def planted(log: pd.DataFrame) -> pd.Series:
        steps = np.abs((log.camelot - log.deck_camelot + 6) % 12 - 6)
        in_key = steps + (log.minor != log.deck_minor) <= 1
        octaves = np.log2(log.bpm / log.deck_bpm)
        return 1.3 * in_key + 1.3 * np.exp(-((np.abs(octaves - octaves.round()) / 0.09) ** 2))

    def tracks(count: int, prefix: str) -> Table:
        return {
            f"{prefix}camelot": ("number", rng.integers(1, 13, count)),
            f"{prefix}minor": ("number", rng.integers(2, size=count)),
            f"{prefix}bpm": ("number", np.exp(rng.uniform(np.log(62), np.log(180), count)).round()),
        }

    description = (
        "A DJ app's panel of suggested next tracks; clicked means that the track was loaded. "
        "The deck_ columns describe what is playing now. camelot is the key's number in Camelot "
        "notation, minor is 1 for the A side, bpm comes from our analyser, energy from "
        "the label's metadata, and kind is the genre."
    )
    items = tracks(ITEMS, "") | {"energy": ("number", rng.integers(1, 11, ITEMS))}
    return World(planted, items=items, requests=tracks(REQUESTS, "deck_"), description=description)


def frames(rng: Rng) -> World:
    """A frame must hold the print, turned either way, with even margins. A dominated offer loses."""

    def planted(log: pd.DataFrame) -> pd.Series:
        art, frame = (
            np.sort(log[[f"{name}_w", f"{name}_h"]].to_numpy(), axis=1) for name in ("print", "frame")
        )
        margins = frame - art
        fits = (margins.min(axis=1) >= 0) * np.exp(-np.abs(margins[:, 0] - margins[:, 1]) / 25)
        return 2.2 * pd.Series(fits) - 0.9 * _is_dominated(log.price.to_numpy(), log.delivery_days.to_numpy())

    def sizes(count: int, name: str, low: int, high: int) -> Table:
        return {f"{name}_{side}": ("number", rng.integers(low, high, count)) for side in "wh"}

    description = (
        "A marketplace for picture frames. A shopper uploads a print and compares six offers side by side; "
        "clicked is an add to basket. Sizes are in cm, with the frame's as its seller listed them. price and "
        "delivery_days are quoted live for each offer, and kind is the material."
    )
    offers: Table = {
        "price": ("number", rng.lognormal(3.4, 0.4, REQUESTS * SHOWN).round(2)),
        "delivery_days": ("number", rng.integers(1, 15, REQUESTS * SHOWN)),
    }
    prints = sizes(REQUESTS, "print", 15, 80)
    return World(
        planted, items=sizes(ITEMS, "frame", 20, 100), requests=prints, rows=offers, description=description
    )


def tutors(rng: Rng) -> World:
    """A tutor's working hours, on their own clock, must overlap the student's free time."""

    def planted(log: pd.DataFrame) -> pd.Series:
        hours = np.arange(24)
        is_free = (hours + (log.student_utc - log.free_from).to_numpy()[:, None]) % 24 < 4
        into_shift = (hours + (log.tutor_utc - log.works_from).to_numpy()[:, None]) % 24
        works = into_shift < log["shift"].to_numpy()[:, None]
        is_awake = (log.shown_at % DAY // HOUR + log.tutor_utc - log.works_from) % 24 < log["shift"]
        return 0.45 * (is_free & works).sum(axis=1) + 0.6 * is_awake

    description = (
        "Online language tutors; clicked is a booked trial lesson. The _utc columns are offsets in hours. "
        "free_from and works_from are local hours of the day, and shift is the length of the tutor's day."
    )
    users: Table = {
        "student_utc": ("number", rng.integers(-8, 10, USERS)),
        "free_from": ("number", rng.integers(6, 21, USERS)),
    }
    items: Table = {
        "tutor_utc": ("number", rng.integers(-8, 10, ITEMS)),
        "works_from": ("number", rng.integers(6, 15, ITEMS)),
        "shift": ("number", rng.integers(5, 11, ITEMS)),
    }
    return World(planted, users, items, description=description)


def flights(rng: Rng) -> World:
    """A connection must be long enough and not too long, and the traveller wants to land by day."""

    def planted(log: pd.DataFrame) -> pd.Series:
        wait = (log.onward_at - log.leaves_at - log.first_leg) % 1440
        lands = (log.onward_at + log.second_leg + 60 * log.zone_shift) % 1440
        needed = 45 + 50 * log.bags
        return 1.4 * wait.between(needed, needed + 300) + 0.9 * lands.between(420, 1260) - 0.002 * log.fare

    def minutes(low: int, high: int) -> tuple[str, Array]:
        return "number", 5 * rng.integers(low // 5, high // 5, REQUESTS * SHOWN)

    description = (
        "A flight search that shows six one-stop itineraries; clicked opens the booking page. leaves_at and "
        "onward_at are the two departures in minutes after midnight, both on the origin's clock. The legs "
        "are in minutes, zone_shift is the destination's clock less the origin's in hours, bags counts "
        "checked bags, and kind is the airline."
    )
    rows: Table = {name: minutes(0, 1440) for name in ("leaves_at", "onward_at")}
    rows |= {name: minutes(45, 600) for name in ("first_leg", "second_leg")}
    rows["fare"] = ("number", rng.lognormal(5.7, 0.4, REQUESTS * SHOWN).round())
    trips: Table = {
        "zone_shift": ("number", rng.integers(-9, 10, REQUESTS)),
        "bags": ("number", rng.integers(3, size=REQUESTS)),
    }
    return World(planted, requests=trips, rows=rows, description=description)


def paint(rng: Rng) -> World:
    """A cushion should be of the wall's hue or of the opposite one, unless either is nearly grey."""

    def planted(log: pd.DataFrame) -> pd.Series:
        axes = np.exp(2j * np.pi * np.arange(3) / 3)
        wall, cushion = (
            log[[f"{name}_{each}" for each in "rgb"]].to_numpy() @ axes for name in ("wall", "fabric")
        )
        vivid = np.minimum(np.abs(wall), np.abs(cushion)).clip(max=60) / 60
        return pd.Series(1.1 * vivid * np.cos(2 * np.angle(cushion * wall.conj())))

    def colours(count: int, name: str) -> Table:
        return {f"{name}_{each}": ("number", rng.integers(256, size=count)) for each in "rgb"}

    description = (
        "An interior design app. A shopper photographs a wall and is shown six cushions to go with it; "
        "clicked saves one to their board. The colours are sRGB, from 0 to 255, and kind is the fabric."
    )
    return World(
        planted, items=colours(ITEMS, "fabric"), requests=colours(REQUESTS, "wall"), description=description
    )


def tiles(rng: Rng) -> World:
    """What counts is the whole job's price, in whole boxes and with any delivery, against the page's best."""

    def planted(log: pd.DataFrame) -> pd.Series:
        goods = np.ceil(log.area / log.box_covers) * log.box_price
        total = goods + log.delivery * (goods < log.free_from)
        return -2.6 * np.log(total / total.groupby(log.request).transform("min"))

    covers = rng.uniform(0.5, 4, ITEMS).round(2)
    items: Table = {
        "box_covers": ("number", covers),
        "box_price": ("number", (covers * rng.lognormal(3.2, 0.12, ITEMS)).round(2)),
        "delivery": ("number", rng.choice([10, 30, 60], ITEMS)),
        "free_from": ("number", rng.choice([50, 80, 120, 200], ITEMS)),
    }
    description = (
        "A price comparison for wall tiles, for small jobs; clicked goes to the seller. A shopper enters the "
        "area in square metres. Tiles are sold by the box, and box_covers is in square metres. box_price, "
        "delivery and free_from, the order value that ships free, are in euros. kind is the finish."
    )
    jobs: Table = {"area": ("number", rng.uniform(0.8, 6, REQUESTS).round(1))}
    return World(planted, items=items, requests=jobs, description=description)


TRIAL = {world.__name__: world for world in (flights, paint, tiles)}
PRACTICE = {world.__name__: world for world in (carpool, dj_sets, frames, tutors)}


def _is_dominated(price: Array, days: Array) -> Array:
    """Return whether another offer of the same request is both cheaper and quicker."""
    price, days = price.reshape(-1, SHOWN, 1), days.reshape(-1, SHOWN, 1)
    return np.asarray(((price > price.mT) & (days > days.mT)).any(axis=2).ravel())
