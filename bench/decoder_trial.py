"""One measurement of a language model, in a process of its own."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measure import timed
from processes import peak_megabytes

LLM = Path(__file__).resolve().parents[1] / "examples/llm"
BATCH, LENGTH, STEPS = 4, 128, 6
PROMPT, NEW_TOKENS = list(range(1000, 1032)), 96
RANK, ALPHA, RATE = 8, 16, 3e-4

Step = Callable[[NDArray[Any], NDArray[Any]], float]
Generate = Callable[[int], list[int]]


def first_factor(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """Both engines start from the same A."""
    random = np.random.default_rng(
        list(name[name.index("layers.") : name.index(".lora_A")].encode())
    )
    return np.asarray(random.uniform(-1, 1, shape) / shape[1] ** 0.5, np.float32)


def abele_step(model_name: str, dtype: Any) -> Step:
    import abele  # noqa: PLC0415
    from llm import finetune, options, pretrained  # noqa: PLC0415

    settings = options.FinetuneOptions(
        model_name_or_path=model_name,
        dataset_name_or_path=Path(),
        output_dir=Path(),
        dtype=dtype,
        lr_scheduler_type="constant",
    )
    model, _ = finetune.adapted_model(pretrained.find_folder(model_name), settings)
    for name, factor in model.select("*.lora_A").parameters().items():
        factor.value = first_factor(name, factor.shape)
    optimizer = finetune.optimizer_for(model, STEPS, settings)
    step = abele.jit(partial(optimizer.minimize, partial(finetune.objective, model, False)))
    return lambda tokens, labels: float(step(tokens, labels)["loss"])


def abele_generate(model_name: str, dtype: Any) -> Generate:
    from llm import generation, options, predict, pretrained  # noqa: PLC0415

    settings = options.PredictOptions(model_name_or_path=model_name, dtype=dtype)
    lengths = len(PROMPT), NEW_TOKENS
    generate = generation.Generator(
        predict.compile_generator(pretrained.find_folder(model_name), [], 1, lengths, settings)
    )
    return lambda count: generate([PROMPT], count, generation.Sampling())[0]


def _their_model(model_name: str, dtype: str) -> Any:
    import torch  # noqa: PLC0415
    import transformers  # noqa: PLC0415

    torch.set_flush_denormal(True)
    return transformers.AutoModelForCausalLM.from_pretrained(
        model_name, dtype=getattr(torch, dtype)
    )


def transformers_step(model_name: str, dtype: str) -> Step:
    import peft  # noqa: PLC0415
    import torch  # noqa: PLC0415

    config = peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear")
    model = peft.get_peft_model(_their_model(model_name, dtype), config).train()
    for name, factor in model.named_parameters():
        if ".lora_A" in name:
            factor.data = torch.tensor(first_factor(name, tuple(factor.shape)))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, RATE, weight_decay=0, fused=True)

    def step(tokens: NDArray[Any], labels: NDArray[Any]) -> float:
        logits = model(torch.tensor(tokens), use_cache=False).logits.flatten(0, 1).float()
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(labels).flatten())
        del logits
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def transformers_generate(model_name: str, dtype: str) -> Generate:
    import torch  # noqa: PLC0415

    model, prompt = _their_model(model_name, dtype), torch.tensor([PROMPT])

    def generate(count: int) -> list[int]:
        with torch.inference_mode():
            written = model.generate(
                prompt,
                attention_mask=prompt * 0 + 1,
                max_new_tokens=count,
                do_sample=False,
                eos_token_id=None,
            )
        return list(written[0, len(PROMPT) :].tolist())

    return generate


def time_steps(step: Step) -> dict[str, Any]:
    texts = np.random.default_rng(0).integers(100, 2000, (STEPS, BATCH, LENGTH + 1))
    seconds, losses = zip(
        *(timed(partial(step, text[:, :-1], text[:, 1:])) for text in texts), strict=True
    )
    return {"seconds": median(seconds[2:]), "check": losses}


def time_decoding(generate: Generate) -> dict[str, Any]:
    generate(2)
    (first, _), (whole, tokens) = (timed(partial(generate, count)) for count in (1, NEW_TOKENS))
    return {"seconds": (whole - first) / (NEW_TOKENS - 1), "check": tokens}


def measure(engine: str, task: str, model_name: str, dtype: str) -> dict[str, Any]:
    """`check` holds the losses or the tokens, on which the engines must agree."""
    sys.path.append(str(LLM))
    is_ours = engine == "abele"
    if task == "step":
        found = time_steps((abele_step if is_ours else transformers_step)(model_name, dtype))
    else:
        generate = abele_generate if is_ours else transformers_generate
        found = time_decoding(generate(model_name, dtype))
    return found | {"megabytes": peak_megabytes()}
