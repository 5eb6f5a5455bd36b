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
        """The page with fresh output. A block of YAML or Python is saved under the name in its first line."""
        return BLOCK.sub(lambda block: f"```{block[1]}\n{self._take(block[1], block[2])}```", page)

    def _take(self, language: str, text: str) -> str:
        if language != "console":
            (self._folder / text.splitlines()[0].removeprefix("# ")).write_text(text, "utf-8")
            return text
        commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
        return "".join(f"$ {command}\n{self._type(command)}" for command in commands)

    def _type(self, command: str) -> str:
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
    flags += [f"--user-data-dir={folder / 'browser'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(["chromium", *flags, (folder / REPORT).as_uri()], check=True, capture_output=True)
