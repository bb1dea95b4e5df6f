"""Follows a page of docs/ as its reader would.

A block that follows "`some/path`:" is saved as that file. Each line of an `sh` block is run, and must exit with 0,
or with the status that its comment gives, as in `# exits 1`.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"^(?:[^\n]*`([\w./-]+)`:\n\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_IDENTITY = {
    f"GIT_{who}_{what}": "reader@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


@dataclass(frozen=True)
class Block:
    path: str
    language: str
    text: str


def blocks(page, *headings):
    """Those under the headings, or all."""
    sections = re.split(r"^## ", (DOCS / page).read_text(), flags=re.MULTILINE)
    by_heading = {section.partition("\n")[0]: section for section in sections}
    chosen = [by_heading[heading] for heading in headings] or sections
    return [Block(*found) for section in chosen for found in _BLOCK.findall(section)]


class Reader:
    def __init__(self, folder, programs=Path(sys.executable).parent, **env):
        self.folder = Path(folder) / "reader"
        self.folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self.env = {**inherited, **_IDENTITY, "PATH": path, "WARPWATCH_CACHE": f"{folder}/cache", **env}
        self.said = {}  # by command, what it printed when it last ran

    def follow(self, page, *headings, leave_out=()):
        for block in blocks(page, *headings):
            if block.path:
                self.write(block.path, block.text)
            elif block.language == "sh":
                for line in block.text.splitlines():
                    if not line.startswith(tuple(leave_out)):
                        status = re.search(r"# exits (\d)", line)
                        self.run(re.sub(r" +# .*", "", line), int(status[1]) if status else 0)
        return self

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def run(self, command, status=0):
        if command.startswith("cd "):
            self.folder /= command[3:]
            return ""
        exit_code, said = self.execute(command)
        self.said[command] = said
        assert exit_code == status, f"`{command}` exited with {exit_code}, not {status}:\n{said}"
        assert "Traceback (most recent" not in said or "pytest" in command, said
        return said

    def execute(self, command):
        done = subprocess.run(command, shell=True, cwd=self.folder, env=self.env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def output(self, start):
        """Of the last command that starts so."""
        return [said for command, said in self.said.items() if command.startswith(start)][-1]
