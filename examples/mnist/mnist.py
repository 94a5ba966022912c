"""Trains a two-layer network on MNIST, and tests it. mnist.cpp is the same program in C++."""

import argparse

import abele
from flags import parse_flags
from generator import Generator
from loops import errors_reported, load_datasets, test, train
from network import (
    Evaluation,
    Training,
    backpropagate,
    create_variables,
    descend,
    draw_weights,
    score,
)


def build(flags: argparse.Namespace, generator: Generator) -> tuple[abele.Ir, Training, Evaluation]:
    # The main program is one step of gradient descent.
    ir = abele.Ir()
    with ir.main_graph:
        network = create_variables(draw_weights(generator))
        training, gradients = backpropagate(network, flags.batch_size)
        descend(network, gradients, flags.lr)
    # A second program, with a batch size of its own, reads the same variables.
    with ir.add_program("evaluate"):
        evaluation = score(network, flags.test_batch_size)
    return ir, training, evaluation


def run(flags: argparse.Namespace) -> None:
    training_set, test_set = load_datasets(flags)
    generator = Generator(flags.seed)
    ir, training, evaluation = build(flags, generator)
    session = abele.Session(ir, device=flags.device)
    train(session, training, training_set, generator, flags)
    test(session, evaluation, test_set)


if __name__ == "__main__":
    with errors_reported("mnist"):
        run(parse_flags())
