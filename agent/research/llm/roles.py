"""What each role answers. The schemas are flat, because map fields come back empty from some services."""

from typing import Literal

from pydantic import BaseModel, FiniteFloat


class Proposer(BaseModel):
    bottleneck: str
    hypothesis: str
    mechanism: str
    action: Literal["change", "decline"]
    library_model: str
    params: str
    rewrite: list[str]
    plan: str
    metric: Literal["primary", "GAUC", "nDCG"]
    slice: str
    direction: Literal["up", "down"]
    size: FiniteFloat


class Critic(BaseModel):
    reason: str
    prediction_follows: bool
    diff_matches: bool


class Block(BaseModel):
    name: str
    source: str


class Coder(BaseModel):
    blocks: list[Block]


class Reflector(BaseModel):
    diagnosis: str
    action: Literal["repair", "abandon"]
    blocks: list[Block]
    params: str


class Lesson(BaseModel):
    lesson: str
