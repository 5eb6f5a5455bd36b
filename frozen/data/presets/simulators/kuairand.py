"""A seeded log in KuaiRand's file layout, with the true probability of every label beside it.

The official FM can learn the user, video, author, tab and duration effects. It cannot see tags,
upload types, the hour or the position in a session, and it fits each user's tastes poorly.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from frozen.contracts import Array

Table = dict[str, Array]
FIRST_DAY = np.datetime64("2022-04-09")
TRAIN_DAYS = 13
DAY_MS, HOUR_MS = 86_400_000, 3_600_000
TAGS = 24
TABS, TAB_SHARES = np.array([1, 0, 4, 2, 6]), [0.735, 0.13, 0.07, 0.033, 0.032]
TAB_LOGITS = np.array([0, -3.1, 0.5, -0.05, -2.2])
UPLOAD_TYPES = np.array(["LongImport", "ShortImport", "Web", "Kmovie", "LongPicture", "ShortCamera"])
RARE_OUTCOMES = {
    "is_like": 0.04,
    "is_follow": 0.003,
    "is_comment": 0.006,
    "is_forward": 0.003,
    "is_hate": 0.001,
}


@dataclass(frozen=True)
class Size:
    users: int
    videos: int
    rows: tuple[int, int, int]
    """In train, valid and test."""
    random_rows: int
    train_shape: tuple[int, ...] = (1,) * TRAIN_DAYS
    """The relative traffic of each training day."""
    fresh: bool = False
    """Whether videos are shown for about a day, so that most rows to score have an unseen one."""
    suffix: str = "pure"


PURE_SHAPE = (53, 228, 279, 166, 95, 71, 59, 61, 44, 25, 20, 20, 20)
SIZES = {
    "simulated": Size(800, 320, (14_000, 4_500, 5_500), 5_000),
    "simulated-pure": Size(27_285, 7_583, (1_141_112, 124_909, 170_588), 1_186_059, PURE_SHAPE),
    "simulated-1k": Size(
        1_000, 4_369_953, (5_055_984, 2_524_980, 4_132_081), 43_028, fresh=True, suffix="1k"
    ),
}


class VideoApp:
    """Users, videos and the hidden tastes that decide a long view."""

    def __init__(self, size: Size, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        users, videos = size.users, size.videos
        self.activity = _shares(rng.lognormal(0, 0.8, users))
        self.patience = rng.normal(0, 0.75, users)
        self.taste = rng.normal(0, 0.65, (users, TAGS))
        self.tab_taste = rng.normal(0, 0.35, (users, len(TABS)))
        self.length_taste = rng.normal(0, 0.3, users)

        self.author = rng.integers(0, int(videos * 2.9), videos)  # Collisions leave 0.86 authors a video.
        self.tag = rng.choice(TAGS, videos, p=_shares(1 / np.arange(2, TAGS + 2)))
        self.upload = rng.integers(0, len(UPLOAD_TYPES), videos)
        self.length = rng.normal(0, 1, videos)
        self.duration = np.maximum(3_000, 70_000 * np.exp(0.9 * self.length)).astype(np.int64)

        self.quality = rng.normal(0, 0.4, videos) + rng.normal(0, 0.3, self.author.max() + 1)[self.author]
        upload_effect = np.linspace(0.3, -0.3, len(UPLOAD_TYPES))[self.upload]
        self.quality += rng.normal(0, 0.3, TAGS)[self.tag] + upload_effect
        self.quality -= self.quality.mean()
        self.exposure = _shares(np.exp(rng.normal(0, 1.1, videos) + 0.5 * self.quality))

    def log(self, day: Array, random: bool = False) -> tuple[Table, Array]:
        """Return a row for each entry of `day` (sorted, from 0), and each row's true probability."""
        rng, n = self.rng, len(day)
        starts = (rng.random(n) < 0.45) | (np.diff(day, prepend=-1) > 0)
        session, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
        position = np.arange(n) - first[session]
        user = rng.choice(self.size.users, len(first), p=self.activity)[session]
        tab = rng.choice(len(TABS), len(first), p=[1, 0, 0, 0, 0] if random else TAB_SHARES)[session]
        video = self._videos(day, random)
        clock = rng.integers(0, 23 * HOUR_MS, len(first))[session]

        logit = self.patience[user] + self.quality[video] + TAB_LOGITS[tab] + self.tab_taste[user, tab]
        logit += self.taste[user, self.tag[video]] + self.length_taste[user] * self.length[video]
        logit += 0.25 * np.cos(2 * np.pi * clock / DAY_MS) - 0.55 * np.log1p(position) - 0.005 * day
        probability = 1 / (1 + np.exp(-(logit + (-2.5 if random else -0.43))))
        outcomes = self._outcomes(rng.random(n) < probability, self.duration[video])

        # As in real logs, the next row's time gives away how long this one was watched.
        stay = np.minimum(outcomes["play_time_ms"], 120_000) + rng.integers(500, 20_000, n)
        elapsed = np.cumsum(stay) - stay
        clock = np.minimum(clock + elapsed - elapsed[first][session], DAY_MS - 1)

        dates = FIRST_DAY + np.arange(day.max() + 1)
        columns = {
            "user_id": user,
            "video_id": video,
            "date": np.array([int(str(date).replace("-", "")) for date in dates])[day],
            "hourmin": clock // HOUR_MS * 100,
            "time_ms": dates.astype("datetime64[ms]").astype(np.int64)[day] + clock - 8 * HOUR_MS,
            **outcomes,
            "is_rand": np.full(n, random, np.int8),
            "tab": TABS[tab],
        }
        by_user = np.argsort(user, kind="stable")
        return {name: values[by_user] for name, values in columns.items()}, probability[by_user]

    def _videos(self, day: Array, random: bool) -> Array:
        rng, n, videos = self.rng, len(day), self.size.videos
        if random:
            return rng.integers(0, videos, n)
        if not self.size.fresh:
            return rng.choice(videos, n, p=self.exposure)
        age = rng.exponential(1, n) * np.where(rng.random(n) < 0.3, 15, 0.5)
        video: Array = (np.abs(day + 1 - age) / 30 * videos).astype(np.int64)
        return video % videos

    def _outcomes(self, long_view: Array, duration: Array) -> Table:
        rng, n = self.rng, len(long_view)
        enough = np.minimum(duration, 18_000)
        share = rng.random(n)
        play = np.where(long_view, enough + share**2 * duration, share**4 * (enough - 1)).astype(np.int64)
        rare = {name: rng.random(n) < rate * (0.2 + long_view) for name, rate in RARE_OUTCOMES.items()}
        entered = rng.random(n) < 0.01 + 0.04 * long_view
        flags = {"is_click": play >= np.minimum(duration, 7_000), **rare, "long_view": long_view}
        return {name: flag.astype(np.int8) for name, flag in flags.items()} | {
            "play_time_ms": play,
            "duration_ms": duration,
            "profile_stay_time": entered * rng.integers(0, 9_000, n),
            "comment_stay_time": rare["is_comment"] * rng.integers(0, 60_000, n),
            "is_profile_enter": entered.astype(np.int8),
        }

    def users(self) -> Table:
        rng, n = self.rng, self.size.users
        degree = np.digitize(self.activity * n, [0.3, 0.6])
        return {
            "user_id": np.arange(n),
            "user_active_degree": np.array(["middle_active", "high_active", "full_active"])[degree],
            "is_video_author": rng.integers(0, 2, n),
            "follow_user_num": rng.lognormal(4.5 - 0.5 * self.patience, 1).astype(np.int64),
            "fans_user_num": rng.lognormal(3, 1.5, n).astype(np.int64),
            "register_days": rng.integers(10, 3_000, n),
        }

    def videos(self) -> Table:
        rng, n = self.rng, self.size.videos
        tags = np.array([f"{a}" if a == b else f"{a},{b}" for a in range(TAGS) for b in range(TAGS)])
        second = np.where(rng.random(n) < 0.25, rng.integers(0, TAGS, n), self.tag)
        return {
            "video_id": np.arange(n),
            "author_id": self.author,
            "video_type": np.where(rng.random(n) < 0.02, "AD", "NORMAL"),
            "upload_type": UPLOAD_TYPES[self.upload],
            "video_duration": self.duration,
            "music_id": 2**32 + rng.integers(0, n, n),
            "tag": tags[self.tag * TAGS + second],
        }


def simulate(out: Path, size: Size, seed: int) -> None:
    """Write the tables to `out/data`, and the standard log's probabilities to `out/truth.parquet`."""
    app = VideoApp(size, np.random.default_rng(seed))
    (out / "data").mkdir(parents=True, exist_ok=True)

    def write(name: str, table: Table) -> None:
        pyarrow.csv.write_csv(pa.table(table), out / "data" / f"{name}_{size.suffix}.csv")

    train, valid, test = size.rows
    later = np.append(_days(valid, TRAIN_DAYS, (1,) * 7), _days(test, TRAIN_DAYS + 7, (1,) * 10))
    truth = []
    for span, days in (("4_08_to_4_21", _days(train, 0, size.train_shape)), ("4_22_to_5_08", later)):
        log, probability = app.log(days)
        write(f"log_standard_{span}", log)
        truth.append(pa.table({"date": log["date"], "probability": probability}))

    random_log, _ = app.log(_days(size.random_rows, TRAIN_DAYS, (1,) * 17), random=True)
    write("log_random_4_22_to_5_08", random_log)
    write("user_features", app.users())
    write("video_features_basic", app.videos())
    pq.write_table(pa.concat_tables(truth), out / "truth.parquet")


def _days(rows: int, first: int, shape: tuple[int, ...]) -> Array:
    """Return each row's day, from `first`, with the rows shared among the days as in `shape`."""
    ends = np.cumsum(shape) * rows // sum(shape)
    return first + np.repeat(np.arange(len(shape)), np.diff(ends, prepend=0))


def _shares(weights: Array) -> Array:
    shares: Array = weights / weights.sum()
    return shares
