"""Installs each peer on demand, in an environment of its own under build/peers/."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]

# The arguments of each `pip install`, in order.
_INSTALLS = {
    # musicnn pins a numpy and a TensorFlow that no supported Python can run.
    "musicnn": ["tensorflow-cpu==2.15.* librosa==0.10.* setuptools<81", "--no-deps musicnn==0.1.0"],
    "librosa": ["librosa==0.11.*"],
    "pymusly": ["pymusly==2.0.*"],
    # MLServer's workers fail on later uvloops. Our network's module imports av.
    "mlserver": ["-c constraints.txt torch mlserver==1.7.* uvloop<0.22 librosa==0.11.* av"],
}


def python_of(peer):
    folder = ROOT / "build/peers" / peer
    python, receipt = folder / "bin/python", folder / "installed"
    wanted = "\n".join(_INSTALLS[peer])
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing {peer} in {folder}", file=sys.stderr, flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        for arguments in _INSTALLS[peer]:
            install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*install, *arguments.split()], cwd=ROOT, check=True)
        receipt.write_text(wanted)
    return python
