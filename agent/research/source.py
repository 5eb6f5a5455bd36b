"""Who proposes a run's experiments, as the command line names them."""

from dataclasses import dataclass
from pathlib import Path

from agent.research.llm.transcript import Replay
from agent.research.providers import Provider, connect
from frozen.errors import AssayError

PLAYBOOK, PERSON = "playbook", "person"


@dataclass(frozen=True)
class Source:
    provider: str = PLAYBOOK
    model: str | None = None
    base_url: str | None = None
    command: str | None = None
    transcript: Path | None = None

    def connect(self) -> Provider | Replay | None:
        """Return what answers the prompts. None for the playbook or a person, who get none."""
        if self.provider in (PLAYBOOK, PERSON):
            if self.model or self.base_url or self.command or self.transcript:
                raise AssayError("--model, --base-url, --command and --transcript need a --provider")
            return None
        if self.provider == "replay":
            return Replay(self.transcript)
        return connect(self.provider, self.model, self.base_url, self.command)
