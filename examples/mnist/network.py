"""The two-layer network, and the programs' parts that do not depend on where its weights live."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import abele
from abele import Tensor, ops, transforms
from dataset import CLASSES, PIXELS, SIDE
from generator import Generator

HIDDEN_WIDTH = 32
INITIAL_DEVIATION = 0.02


class InitialWeights(NamedTuple):
    w0: NDArray[np.float32]
    b0: NDArray[np.float32]
    w1: NDArray[np.float32]
    b1: NDArray[np.float32]


def draw_weights(generator: Generator) -> InitialWeights:
    shapes = [(PIXELS, HIDDEN_WIDTH), (HIDDEN_WIDTH,), (HIDDEN_WIDTH, CLASSES), (CLASSES,)]
    return InitialWeights(*(generator.normal(shape, INITIAL_DEVIATION) for shape in shapes))


class Linear(abele.Module):
    """Builds a layer's graph. The weights are inputs, to which each call binds tensors."""

    def build(self, x: Tensor, width: int) -> Tensor:
        self.w = abele.graph_input((x.shape[-1], width), abele.float32, "W")
        self.b = abele.graph_input((width,), abele.float32, "b")
        return ops.gelu(x @ self.w + self.b)


class Layer(NamedTuple):
    """A layer's weights, or their gradients."""

    w: Tensor
    b: Tensor

    def call(self, x: Tensor) -> abele.CallSiteInfo:
        linear = Linear()
        graph = x.ir.create_graph(linear, x, self.b.nelms)
        return ops.call_with_info(graph, x, inputs_dict={linear.w: self.w, linear.b: self.b})


class Network(NamedTuple):
    hidden: Layer
    output: Layer

    def tensors(self) -> list[Tensor]:
        return [*self.hidden, *self.output]


def create_variables(weights: InitialWeights) -> Network:
    """Ordinary variables of the current graph."""
    return Network(
        hidden=Layer(abele.variable(weights.w0, name="W0"), abele.variable(weights.b0, name="b0")),
        output=Layer(abele.variable(weights.w1, name="W1"), abele.variable(weights.b1, name="b1")),
    )


class Training(NamedTuple):
    images: abele.HostToDeviceStream
    labels: abele.HostToDeviceStream
    loss: abele.DeviceToHostStream


def backpropagate(network: Network, batch_size: int) -> tuple[Training, Network]:
    """Makes the current program load a batch, store its loss, and find the gradients of that."""
    hidden, output = network
    images = abele.h2d_stream((batch_size, SIDE, SIDE), abele.float32, "images")
    labels = abele.h2d_stream((batch_size,), abele.int32, "labels")
    losses = abele.d2h_stream((), abele.float32, "loss")

    hidden_call = hidden.call(ops.host_load(images).reshape((-1, PIXELS)))
    activations = hidden_call.parent_output(0)
    output_call = output.call(activations)
    probabilities = ops.softmax(output_call.parent_output(0))
    loss, d_scores = ops.nll_loss_with_softmax_grad(probabilities, ops.host_load(labels))
    ops.host_store(losses, loss)

    # The calls above gain, as further outputs, the values that the gradient graphs need.
    output_grad = transforms.autodiff(output_call.called_graph)
    output_grad_call = ops.call_with_info(
        output_grad.graph, d_scores, inputs_dict=output_grad.inputs_dict(output_call)
    )
    grads = output_grad.fwd_parent_ins_to_grad_parent_outs(output_call, output_grad_call)

    # The images need no gradient.
    weights = [hidden_call.parent_to_graph(weight) for weight in hidden]
    hidden_grad = transforms.autodiff(hidden_call.called_graph, grads_required=weights)
    d_w, d_b = ops.call(
        hidden_grad.graph, grads[activations], inputs_dict=hidden_grad.inputs_dict(hidden_call)
    )

    gradients = Network(hidden=Layer(d_w, d_b), output=Layer(grads[output.w], grads[output.b]))
    return Training(images, labels, losses), gradients


def descend(network: Network, gradients: Network, learning_rate: float) -> None:
    """One step of gradient descent, in place."""
    for weight, gradient in zip(network.tensors(), gradients.tensors(), strict=True):
        ops.scaled_add_(weight, gradient, b=-learning_rate)


class Evaluation(NamedTuple):
    program: abele.Graph
    images: abele.HostToDeviceStream
    scores: abele.DeviceToHostStream


def score(network: Network, batch_size: int) -> Evaluation:
    """Makes the current program load a batch, and store the score of each class."""
    images = abele.h2d_stream((batch_size, SIDE, SIDE), abele.float32, "test_images")
    scores = abele.d2h_stream((batch_size, CLASSES), abele.float32, "scores")

    x = ops.host_load(images).reshape((-1, PIXELS))
    activations = network.hidden.call(x).parent_output(0)
    ops.host_store(scores, network.output.call(activations).parent_output(0))
    return Evaluation(abele.get_current_graph(), images, scores)
