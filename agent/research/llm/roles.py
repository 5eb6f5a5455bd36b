"""What each role answers. The schemas are flat, because map fields come back empty from some services."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationInfo, field_validator


def _ask_for_every_field(schema: dict[str, Any]) -> None:
    """Mark every field as required, since a constrained model would skip one that has a default."""
    schema["required"] = list(schema["properties"])
    for field in schema["properties"].values():
        field.pop("default", None)
        field.pop("title", None)


class RoleReply(BaseModel):
    model_config = ConfigDict(json_schema_extra=_ask_for_every_field)

    @field_validator("*", mode="before")
    @classmethod
    def _default_if_empty(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[info.field_name or ""]
        return field.get_default() if value in ("", None) and not field.is_required() else value


class Proposer(RoleReply):
    lesson: str = ""
    bottleneck: str = ""
    action: Literal["change", "decline", "ask"]
    questions: list[str] = []
    hypothesis: str = ""
    mechanism: str = ""
    library_model: str = ""
    model_from: int = 0
    features_from: int = 0
    expressions: list[str] = []
    code: str = ""
    drop: list[str] = []
    params: str = ""
    rewrite: list[str] = []
    plan: str = ""
    metric: Literal["primary", "GAUC", "nDCG"] = "primary"
    slice: str = "all"
    direction: Literal["up", "down"] = "up"
    size: FiniteFloat = 0


class Critic(RoleReply):
    reason: str
    prediction_follows: bool
    diff_matches: bool


class Block(RoleReply):
    name: str
    source: str


class Patch(RoleReply):
    name: str
    old: str
    new: str


class Coder(RoleReply):
    patches: list[Patch] = []
    blocks: list[Block] = []


class Reflector(RoleReply):
    diagnosis: str
    action: Literal["repair", "abandon"]
    patches: list[Patch] = []
    blocks: list[Block] = []
    params: str = ""
