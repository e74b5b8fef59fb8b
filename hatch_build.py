"""Compiles the modules that every message runs through, for a wheel. Without a C compiler they stay plain."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The libraries are not installed where a wheel is built. `make lint` checks the types with them.
MYPYC = (sys.executable, "-m", "mypyc", "--ignore-missing-imports", "--follow-imports=silent")


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":  # A compiled module would hide every later edit of its source.
            return
        folder = Path(self._scratch.name)
        shutil.copytree(Path(self.root, "spamguard"), folder / "spamguard")
        done = subprocess.run([*MYPYC, *self.config["compiled"]], cwd=folder, capture_output=True, text=True)
        # mypyc warns where it would change what the code does, as by running a generator at once.
        if done.returncode or ": warning: Treating" in done.stdout:
            self.app.display_warning(f"Not compiled, so somewhat slower:\n{done.stdout}{done.stderr}")
            return
        built = [*folder.glob("*.so"), *folder.glob("spamguard/**/*.so")]
        build_data["force_include"] |= {str(path): str(path.relative_to(folder)) for path in built}
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
