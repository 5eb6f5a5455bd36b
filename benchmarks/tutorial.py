"""Follow docs/tutorial.md as a reader would, and put what each command printed into the page."""

import os
import re
import subprocess
import sys
from pathlib import Path

from frozen.paths import CODE

PAGE = CODE / "docs/tutorial.md"
PICTURE = CODE / "docs/report.png"
REPORT = "shop/runs/shop/report.html"
BLOCK = re.compile(r"^```(console|yaml|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.printed: dict[str, str] = {}

    def follow(self, page: str) -> str:
        """Return the page with fresh output. A YAML or Python block is saved as its first line names it."""
        return BLOCK.sub(lambda block: f"```{block[1]}\n{self._follow_block(block[1], block[2])}```", page)

    def _follow_block(self, language: str, text: str) -> str:
        if language != "console":
            (self._folder / text.splitlines()[0].removeprefix("# ")).write_text(text, "utf-8")
            return text
        commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
        return "".join(f"$ {command}\n{self._run_command(command)}" for command in commands)

    def _run_command(self, command: str) -> str:
        if command.startswith("cd "):
            self._folder /= command.removeprefix("cd ")
            return ""

        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        printed = subprocess.check_output(
            command, shell=True, cwd=self._folder, env=os.environ | {"PATH": path}, text=True
        )
        self.printed[command] = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
        return self.printed[command]


def record(folder: Path) -> None:
    PAGE.write_text(Reader(folder).follow(PAGE.read_text("utf-8")), "utf-8")
    flags = ["--headless", "--hide-scrollbars", "--window-size=1000,1250", f"--screenshot={PICTURE}"]
    flags += [f"--user-data-dir={folder / 'browser'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    subprocess.run(["chromium", *flags, (folder / REPORT).as_uri()], check=True, capture_output=True)
