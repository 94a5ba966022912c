"""Keeps every test, and the programs that it starts, away from the user's code cache."""

import os

os.environ["ABELE_CACHE_DIR"] = "off"
os.environ.pop("ABELE_CACHE_MB", None)
