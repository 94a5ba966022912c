"""Trains a two-layer network on MNIST, and tests it. mnist.cpp is the same program in C++."""

import argparse
import sys
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import abele
from abele import Tensor, ops, transforms
from dataset import CLASSES, PIXELS, SIDE, Dataset, whole_batches
from flags import FASHION_MNIST, parse_flags
from generator import Generator
from idx import FileError
from progress import progress

HIDDEN_WIDTH = 32
INITIAL_DEVIATION = 0.02


class Linear(abele.Module):
    """Builds a layer's graph. The weights are inputs, to which each call binds variables."""

    def build(self, x: Tensor, width: int) -> Tensor:
        self.w = abele.graph_input((x.shape[-1], width), abele.float32, "W")
        self.b = abele.graph_input((width,), abele.float32, "b")
        return ops.gelu(x @ self.w + self.b)


class Layer(NamedTuple):
    """A layer's variables."""

    w: Tensor
    b: Tensor

    def call(self, x: Tensor) -> abele.CallSiteInfo:
        linear = Linear()
        graph = x.ir.create_graph(linear, x, self.b.nelms)
        return ops.call_with_info(graph, x, inputs_dict={linear.w: self.w, linear.b: self.b})


class Network(NamedTuple):
    hidden: Layer
    output: Layer


def create_network(ir: abele.Ir, generator: Generator) -> Network:
    def draw(name: str, *shape: int) -> Tensor:
        return abele.variable(generator.normal(shape, INITIAL_DEVIATION), name=name)

    with ir.main_graph:
        return Network(
            hidden=Layer(draw("W0", PIXELS, HIDDEN_WIDTH), draw("b0", HIDDEN_WIDTH)),
            output=Layer(draw("W1", HIDDEN_WIDTH, CLASSES), draw("b1", CLASSES)),
        )


class Training(NamedTuple):
    images: abele.HostToDeviceStream
    labels: abele.HostToDeviceStream
    loss: abele.DeviceToHostStream


def build_training(
    ir: abele.Ir, network: Network, batch_size: int, learning_rate: float
) -> Training:
    """Makes the main program one step of gradient descent."""
    hidden, output = network
    with ir.main_graph:
        images = abele.h2d_stream((batch_size, SIDE, SIDE), abele.float32, "images")
        labels = abele.h2d_stream((batch_size,), abele.int32, "labels")
        losses = abele.d2h_stream((), abele.float32, "loss")

        hidden_call = hidden.call(ops.host_load(images).reshape((-1, PIXELS)))
        activations = hidden_call.parent_output(0)
        output_call = output.call(activations)
        probabilities = ops.softmax(output_call.parent_output(0))
        loss, d_scores = ops.nll_loss_with_softmax_grad(probabilities, ops.host_load(labels))

        # The calls above gain, as further outputs, the values that the gradient graphs need.
        output_grad = transforms.autodiff(output_call.called_graph)
        output_grad_call = ops.call_with_info(
            output_grad.graph, d_scores, inputs_dict=output_grad.inputs_dict(output_call)
        )
        grads = output_grad.fwd_parent_ins_to_grad_parent_outs(output_call, output_grad_call)

        # The images need no gradient.
        weights = [hidden_call.parent_to_graph(variable) for variable in hidden]
        hidden_grad = transforms.autodiff(hidden_call.called_graph, grads_required=weights)
        d_w, d_b = ops.call(
            hidden_grad.graph, grads[activations], inputs_dict=hidden_grad.inputs_dict(hidden_call)
        )

        ops.scaled_add_(hidden.w, d_w, b=-learning_rate)
        ops.scaled_add_(hidden.b, d_b, b=-learning_rate)
        ops.scaled_add_(output.w, grads[output.w], b=-learning_rate)
        ops.scaled_add_(output.b, grads[output.b], b=-learning_rate)
        ops.host_store(losses, loss)
    return Training(images, labels, losses)


class Evaluation(NamedTuple):
    program: abele.Graph
    images: abele.HostToDeviceStream
    scores: abele.DeviceToHostStream


def build_evaluation(ir: abele.Ir, network: Network, batch_size: int) -> Evaluation:
    """Adds a second program, with a batch size of its own, that reads the same variables."""
    program = ir.add_program("evaluate")
    with program:
        images = abele.h2d_stream((batch_size, SIDE, SIDE), abele.float32, "test_images")
        scores = abele.d2h_stream((batch_size, CLASSES), abele.float32, "scores")

        x = ops.host_load(images).reshape((-1, PIXELS))
        activations = network.hidden.call(x).parent_output(0)
        ops.host_store(scores, network.output.call(activations).parent_output(0))
    return Evaluation(program, images, scores)


def train(
    session: abele.Session, training: Training, dataset: Dataset, order: NDArray[np.intp]
) -> list[float]:
    """Takes a step for each whole batch of the samples in `order`, and returns the losses."""
    losses = []
    for batch in progress("training", whole_batches(order, training.images.shape[0])):
        outputs = session.run(
            {training.images: dataset.images(batch), training.labels: dataset.labels(batch)}
        )
        losses.append(float(outputs[training.loss]))
    return losses


def accuracy(session: abele.Session, evaluation: Evaluation, dataset: Dataset) -> float:
    """The share of the samples in whole batches whose label gets the highest score."""
    batches = whole_batches(np.arange(len(dataset)), evaluation.images.shape[0])
    correct = 0
    for batch in progress("testing", batches):
        inputs = {evaluation.images: dataset.images(batch)}
        scores = session.run(inputs, program=evaluation.program)[evaluation.scores]
        correct += int(np.sum(scores.argmax(axis=-1) == dataset.labels(batch)))
    return correct / batches.size


def write_losses(path: Path, losses: list[float], mode: str) -> None:
    try:
        with path.open(mode) as file:
            file.writelines(f"{loss:.9g}\n" for loss in losses)
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from None


def run(flags: argparse.Namespace) -> None:
    if flags.datasets_dir is None:
        print(f"no --datasets-dir given: using Debian's dataset-fashion-mnist in {FASHION_MNIST}")
    folder = flags.datasets_dir or FASHION_MNIST
    limit = None
    if flags.limit_nbatches:
        limit = flags.limit_nbatches * (flags.batch_size + flags.test_batch_size)
    training_set = Dataset(folder, "train", flags.batch_size, limit)
    test_set = Dataset(folder, "t10k", flags.test_batch_size, limit)
    if flags.losses:
        write_losses(flags.losses, [], "w")

    ir = abele.Ir()
    generator = Generator(flags.seed)
    network = create_network(ir, generator)
    training = build_training(ir, network, flags.batch_size, flags.lr)
    evaluation = build_evaluation(ir, network, flags.test_batch_size)
    session = abele.Session(ir, device=flags.device)

    for epoch in range(1, flags.epochs + 1):
        losses = train(session, training, training_set, generator.permutation(len(training_set)))
        print(f"epoch {epoch}: {len(losses)} steps, mean loss {fmean(losses):.4f}", flush=True)
        if flags.losses:
            write_losses(flags.losses, losses, "a")
    print(f"test accuracy: {100 * accuracy(session, evaluation, test_set):.2f}%")


if __name__ == "__main__":
    try:
        run(parse_flags())
    except (FileError, OSError, ValueError, RuntimeError, MemoryError) as error:
        sys.exit(f"mnist: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
