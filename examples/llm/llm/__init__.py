"""The parts of main.py."""
