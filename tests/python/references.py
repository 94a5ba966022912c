"""What the ops mean, in NumPy. Floating-point arguments arrive as float64."""

import numpy as np


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def divide(lhs, rhs):
    if lhs.dtype.kind == "f":
        return lhs / rhs

    def truncated(a, b):
        return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    return _map_integers(truncated, lhs.dtype, *np.broadcast_arrays(lhs, rhs))


def cast(x, dtype):
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    return _map_integers(
        lambda value: 0 if np.isnan(value) else int(min(max(value, limits.min), limits.max)),
        dtype,
        x,
    )


def _map_integers(function, dtype, *arrays):
    """Applies `function` in Python's exact arithmetic, and wraps its results to `dtype`."""
    rows = zip(*(array.ravel().tolist() for array in arrays), strict=True)
    wrapped = [function(*row) % 2**64 for row in rows]
    return np.array(wrapped, np.uint64).astype(dtype).reshape(arrays[0].shape)


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def _one_hot(labels, classes):
    return labels[..., None] == np.arange(classes)


def _reduce_losses(losses, counted, reduction):
    losses = np.where(counted, losses, 0)
    if reduction == "none":
        return losses
    return losses.sum() / (counted.sum() if reduction == "mean" else 1)


def cross_entropy(logits, labels, ignore_index=None, reduction="mean", label_smoothing=0):
    classes = logits.shape[-1]
    target = (1 - label_smoothing) * _one_hot(labels, classes) + label_smoothing / classes
    losses = -(target * log_softmax(logits)).sum(-1)
    return _reduce_losses(losses, labels != ignore_index, reduction)


def nll_loss(probs, labels, ignore_index=None, reduction="mean", log_prob=False):
    logs = probs if log_prob else np.log(np.maximum(probs, 1e-7))
    losses = -(_one_hot(labels, probs.shape[-1]) * logs).sum(-1)
    return _reduce_losses(losses, labels != ignore_index, reduction)


def nll_loss_with_softmax_grad(probs, labels, loss_grad=1, ignore_index=None, reduction="mean"):
    counted = labels != ignore_index
    scale = loss_grad / (counted.sum() if reduction == "mean" else 1)
    gradient = (probs - _one_hot(labels, probs.shape[-1])) * scale * counted[..., None]
    return nll_loss(probs, labels, ignore_index, reduction), gradient


def adam_updater(
    m, v, weight=0, time_step=None, *, weight_decay=0, beta1=None, beta2=None, epsilon=1e-7
):
    if time_step is not None:
        m, v = m / (1 - beta1 ** (time_step + 1)), v / (1 - beta2 ** (time_step + 1))
    return m / (np.sqrt(v) + epsilon) + weight_decay * weight
