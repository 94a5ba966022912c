"""Writes train.json and dev.json of a small task: to give a date in ISO's form."""

import argparse
import json
import random
from datetime import date, timedelta
from pathlib import Path

FORMS = ("%d %B %Y", "%B %d, %Y", "%d.%m.%Y")


def write_task(folder: Path, training: int, held_out: int) -> None:
    """No date is in both."""
    draw = random.Random(0)
    days = [
        date(1900, 1, 1) + timedelta(day) for day in draw.sample(range(50_000), training + held_out)
    ]
    lines = [
        json.dumps({"src": f"{day.strftime(draw.choice(FORMS))} is", "tgt": f" {day}"}) + "\n"
        for day in days
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", lines[:training]), ("dev", lines[training:])):
        (folder / f"{name}.json").write_text("".join(part))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write_task(parser.parse_args().folder, 480, 100)
