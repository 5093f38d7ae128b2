"""Runs a kubetrial binary apart from the user's own warm clusters, and looks at its processes."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE_BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "kubetrial"


@dataclass
class Process:
    folder: Path
    words: list[str]

    @property
    def name(self) -> str:
        return Path(self.words[0]).name

    def processor_seconds(self) -> float:
        """Its own, without its children's; 0 once it has ended."""
        try:
            fields = (self.folder / "stat").read_text().rpartition(") ")[2].split()
        except OSError:
            return 0
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        """0 once it has ended."""
        try:
            lines = (self.folder / "status").read_text().splitlines()
        except OSError:
            return 0
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


@dataclass
class Product:
    binary: Path
    temp: Path

    @property
    def env(self) -> dict[str, str]:
        foreign = ("GITHUB_", "NEXTEST", "RUST_TEST_")
        return {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | {"TMPDIR": str(self.temp)}

    def run(self, *words: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.binary, *words], env=self.env | env, capture_output=True, text=True, check=False)

    def down(self) -> None:
        self.run("down")

    def processes(self) -> list[Process]:
        """Those that were started from here: each has our temporary folder in its environment."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"TMPDIR={self.temp}".encode() in (folder / "environ").read_bytes():
                    found.append(Process(folder, (folder / "cmdline").read_text().rstrip("\0").split("\0")))
            except OSError:
                continue
        return found

    def leftovers(self) -> list[str]:
        return [" ".join(process.words) for process in self.processes()] + [str(p) for p in self.temp.iterdir()]


@contextmanager
def product(binary: Path) -> Iterator[Product]:
    found = shutil.which(binary if binary.parent != Path() else Path.cwd() / binary) or shutil.which(binary)
    if not found:
        sys.exit(f"{binary} is not there: give the path of a kubetrial, or run `cargo build --workspace --release`")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="kt-") as temp:
        ours = Product(Path(found).absolute(), Path(temp))
        try:
            yield ours
        finally:
            ours.down()
