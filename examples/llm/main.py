"""Fine-tunes, merges and runs Llama, Qwen, Qwen2 and Baichuan models. See docs/llm.md."""

import sys

from llm.command_line import parse
from llm.finetune import finetune
from llm.merge import merge
from llm.options import FinetuneOptions, MergeOptions, PredictOptions
from llm.predict import predict

COMMANDS = {"finetune": FinetuneOptions, "merge": MergeOptions, "predict": PredictOptions}


def main(words: list[str]) -> None:
    try:
        options = parse(words, COMMANDS)
        if isinstance(options, FinetuneOptions):
            finetune(options)
        elif isinstance(options, MergeOptions):
            merge(options)
        elif isinstance(options, PredictOptions):
            predict(options)
    except (OSError, ValueError, RuntimeError, MemoryError) as error:
        sys.exit(f"llm: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(sys.argv[1:])
