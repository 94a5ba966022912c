"""The parts of main.py."""

import sys
from pathlib import Path

# The package `common` lies beside this application.
sys.path.append(str(Path(__file__).resolve().parents[2]))
