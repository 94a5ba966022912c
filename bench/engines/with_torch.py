"""The workloads in PyTorch, eager and compiled, with its fused optimizers."""

from collections.abc import Callable

import torch

# PyTorch would import these during the first step, whose time is meant to leave imports out.
import torch._dynamo
import torch._inductor.compile_fx
from torch._inductor import cpu_vec_isa
from torch.nn import functional

from workloads import AdamW, Arrays, Sgd, Step, Workload

VERSION = str(torch.__version__)

Tensors = list[torch.Tensor]
Model = Callable[[Tensors, Tensors], torch.Tensor]

# JAX does so by default. Subnormal numbers are slow.
torch.set_flush_denormal(True)


def mlp(weights: Tensors, batch: Tensors) -> torch.Tensor:
    x, labels = batch
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = functional.gelu(torch.addmm(b, x, w), approximate="tanh")
    return functional.cross_entropy(torch.addmm(weights[-1], x, weights[-2]), labels.long())


MODELS = {"mlp": mlp}


def _create_optimizer(weights: Tensors, settings: Sgd | AdamW) -> torch.optim.Optimizer:
    if isinstance(settings, Sgd):
        return torch.optim.SGD(weights, settings.rate, fused=True)
    betas = (settings.beta1, settings.beta2)
    return torch.optim.AdamW(
        weights, settings.rate, betas, settings.epsilon, settings.decay, fused=True
    )


def _build(workload: Workload, model: Model) -> Step:
    weights = [torch.tensor(array, requires_grad=True) for array in workload.weights]
    optimizer = _create_optimizer(weights, workload.optimizer)

    def step(arrays: Arrays) -> float:
        for weight in weights:
            weight.grad = None
        loss = model(weights, [torch.from_numpy(array) for array in arrays])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def build_eager(workload: Workload) -> Step:
    return _build(workload, MODELS[workload.model])


def build_compiled(workload: Workload) -> Step:
    return _build(workload, torch.compile(MODELS[workload.model], fullgraph=True, dynamic=False))


def require_vector_code() -> None:
    """If its trial of vector code fails to build or load, torch.compile silently goes scalar."""
    if not cpu_vec_isa.pick_vec_isa():
        raise RuntimeError("torch.compile found no vector ISA, so its times would be unfair")
