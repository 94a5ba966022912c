"""Trains and evaluates CLIP and CoCa models, with OpenCLIP's flags. See docs/clip.md."""

import sys

from clip.options import parse
from clip.run import run


def main(words: list[str]) -> None:
    try:
        run(parse(words))
    except (OSError, ValueError, RuntimeError, MemoryError) as error:
        sys.exit(f"clip: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(sys.argv[1:])
