"""What the ops mean, in NumPy. Floating-point arguments arrive as float64."""

import functools
import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])


def geluerf(x):
    return 0.5 * x * erfc(-x / np.sqrt(2))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def swish(x):
    return x * sigmoid(x)


def divide(lhs, rhs):
    if lhs.dtype.kind == "f":
        return lhs / rhs

    def truncated(a, b):
        return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    return _map_integers(truncated, lhs.dtype, *np.broadcast_arrays(lhs, rhs))


def power(base, exponent):
    if base.dtype.kind == "f":
        return np.power(base, exponent)

    def exact(a, b):
        if b >= 0:
            return pow(a, b, 2**64)
        return a ** (b % 2) if abs(a) == 1 else 0

    return _map_integers(exact, base.dtype, *np.broadcast_arrays(base, exponent))


def increment_mod(t, increment, modulus):
    if t.dtype.kind == "f":
        return (t + increment) % modulus
    return _map_integers(lambda x: (x + increment) % modulus, t.dtype, t)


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


def adamax_updater(m, v, weight=0, time_step=None, *, weight_decay=0, beta1=0.9, epsilon=1e-7):
    return m / (1 - beta1 ** (time_step + 1)) / (v + epsilon) + weight_decay * weight


def adam_var_update(t, x, r1, r2, learning_rate=1, max_weight_norm=np.inf):
    ratio = min(np.sqrt(r1), max_weight_norm) / np.sqrt(r2) if r1 and r2 and max_weight_norm else 1
    return t - learning_rate * ratio * x


def sparse_accumulate(t, x, indices, axis=0, f=1):
    total = t.copy()
    np.add.at(total, (slice(None),) * (axis % t.ndim) + (indices,), f * x)
    return total


def median(x, axis=None, keepdims=False):
    return np.quantile(x, 0.5, axis, method="lower", keepdims=keepdims)


def topk(x, k, axis, largest, sorted):  # noqa: ARG001
    rows = np.moveaxis(x, axis, -1)
    indices = np.empty((*rows.shape[:-1], k), np.int32)
    for at in np.ndindex(rows.shape[:-1]):
        order = list(range(rows.shape[-1]))
        # Python's sort keeps the order of equal elements in either direction.
        order.sort(key=rows[at].tolist().__getitem__, reverse=largest)
        indices[at] = order[:k]
    indices = np.moveaxis(indices, -1, axis)
    return np.take_along_axis(x, indices, axis), indices


def histogram(x, levels, absolute_of_input):
    x = x.astype(np.float64)
    bins = np.digitize(np.abs(x) if absolute_of_input else x, levels)
    return np.bincount(bins.ravel(), minlength=len(levels) + 1).astype(np.uint32)


def sliced(x, start=None, stop=None, step=None, axis=None):
    lists = [[each] if isinstance(each, int) else each for each in (start, stop, step, axis)]
    count = max((len(each) for each in lists if each), default=0)
    *bounds, axes = (each or [None] * count for each in lists)
    key = [slice(None)] * x.ndim
    for place, part in enumerate(map(slice, *bounds)):
        key[place if axis is None else axes[place]] = part
    return x[tuple(key)]


def gather(x, indices, axis=0, zero_OOR=False):  # noqa: N803
    size = x.shape[axis]
    places = [index % size if -size <= index < size else size for index in indices.ravel().tolist()]
    if zero_OOR:
        x = np.insert(x, size, 0, axis)
    return np.take(x, np.array(places, int).reshape(indices.shape), axis)


def groupedgather(x, indices, axis, group_size, **options):
    assert group_size == len(x)
    return np.stack([gather(*group, axis - 1, **options) for group in zip(x, indices, strict=True)])


def scatter_reduce(data, indices, initial=None, *, reduction, axis=0, axis_size=None):
    combine = {"sum": np.add, "min": np.minimum, "max": np.maximum, "none": lambda _, new: new}
    if initial is None:
        shape = list(data.shape)
        shape[axis] = axis_size
        result, is_set = np.zeros(shape, data.dtype), np.zeros(shape, bool)
    else:
        result, is_set = initial.copy(), np.ones(initial.shape, bool)
    for source in np.ndindex(indices.shape):
        target = list(source)
        target[axis] = indices[source]
        at = tuple(target)
        result[at] = combine[reduction](result[at], data[source]) if is_set[at] else data[source]
        is_set[at] = True
    return result


def scatter(x, indices, values, axis=0):
    return scatter_reduce(values, indices, x, reduction="none", axis=axis)


def onehot(labels, values, num_classes, axis):
    is_hot = np.eye(num_classes, dtype=bool)[labels]
    return np.moveaxis(np.where(is_hot, values[1], values[0]), -1, axis)


def _dynamic_key(x, index, axes, sizes):
    key = [slice(None)] * x.ndim
    for axis, start, size in zip(axes, index.ravel().tolist(), sizes, strict=True):
        key[axis] = slice(start, start + size)
    return tuple(key)


def dynamic_slice(x, index, axes, sizes, **_):
    return x[_dynamic_key(x, index, axes, sizes)]


def dynamic_update(x, index, update, axes, sizes, **_):
    result = x.copy()
    result[_dynamic_key(x, index, axes, sizes)] = update
    return result


def _per_axis(given, default, count):
    return np.array(given or [default] * count)


def _shared(total, pad_type):
    """ONNX gives the odd element to the end under SAME_UPPER, and else to the beginning."""
    less = np.maximum(total, 0) // 2
    more = np.maximum(total, 0) - less
    return (less, more) if pad_type == "same_upper" else (more, less)


def _padding(sizes, span, stride, padding, pad_type):
    if pad_type.startswith("same"):
        return _shared((-(-sizes // stride) - 1) * stride + span - sizes, pad_type)
    return np.split(_per_axis(pad_type == "not_set" and padding, 0, 2 * len(sizes)), 2)


def _taps(kernel, dilation, stride, counts):
    """Each element of a kernel, and the key of the elements that it meets as the kernel slides."""
    for tap in np.ndindex(*kernel):
        starts = np.array(tap) * dilation
        yield (..., *tap), (..., *map(slice, starts, starts + (counts - 1) * stride + 1, stride))


def _pad_spatial(x, low, high):
    return np.pad(x, [(0, 0), (0, 0), *zip(low, high, strict=True)])


def _grouped(x, groups, axis):
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def conv(x, w, stride=None, padding=None, dilation=None, groups=1, pad_type="not_set"):
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    stride, dilation = _per_axis(stride, 1, len(sizes)), _per_axis(dilation, 1, len(sizes))
    span = (kernel - 1) * dilation + 1
    low, high = _padding(sizes, span, stride, padding, pad_type)
    counts = (low + sizes + high - span) // stride + 1
    inputs, weights = _grouped(_pad_spatial(x, low, high), groups, 1), _grouped(w, groups, 0)
    result = sum(
        np.einsum("ngc...,gmc->ngm...", inputs[key], weights[tap])
        for tap, key in _taps(kernel, dilation, stride, counts)
    )
    return result.reshape(len(x), len(w), *counts)


def conv_transpose(
    x, w, stride=None, padding=None, dilation=None, groups=1, pad_type="not_set",
    output_padding=None, output_shape=None,
):  # fmt: skip
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    stride, dilation = _per_axis(stride, 1, len(sizes)), _per_axis(dilation, 1, len(sizes))
    full = (sizes - 1) * stride + (kernel - 1) * dilation + 1
    full += _per_axis(output_padding, 0, len(sizes))
    if output_shape or pad_type.startswith("same"):
        wanted = np.array(output_shape[-len(sizes) :]) if output_shape else sizes * stride
        low, _ = _shared(full - wanted, pad_type)
    else:
        low, high = _padding(sizes, None, stride, padding, pad_type)
        wanted = full - low - high
    result = np.zeros((len(x), groups, w.shape[1], *np.maximum(full, wanted)))
    inputs, weights = _grouped(x, groups, 1), _grouped(w, groups, 0)
    for tap, key in _taps(kernel, dilation, stride, sizes):
        result[key] += np.einsum("ngc...,gcm->ngm...", inputs, weights[tap])
    kept = result[(..., *map(slice, low, low + wanted))]
    return kept.reshape(len(x), groups * w.shape[1], *wanted)


def _pool(
    reduce, x, kernel_size, stride=None, padding=None, out_pads=None, dilation=None,
    in_dilations=None, auto_pad="not_set", ceil_mode=False, **_,
):  # fmt: skip
    """`reduce` gets the elements of all windows, along a first axis, and which are no padding."""
    rank = len(kernel_size)
    stride, dilation, spacing = (
        _per_axis(each, 1, rank) for each in (stride, dilation, in_dilations)
    )
    sizes = (np.array(x.shape[2:]) - 1) * spacing + 1
    span = (np.array(kernel_size) - 1) * dilation + 1
    low, high = _padding(sizes, span, stride, padding, auto_pad)
    counts = (np.ceil if ceil_mode else np.floor)((low + sizes + high - span) / stride).astype(
        int
    ) + 1
    if ceil_mode:
        counts -= (counts - 1) * stride >= low + sizes
    padded = np.zeros((*x.shape[:2], *(low + sizes + high + stride)), x.dtype)
    is_real = np.zeros(padded.shape, bool)
    inside = (..., *map(slice, low, low + sizes, spacing))
    padded[inside], is_real[inside] = x, True
    keys = [key for _, key in _taps(kernel_size, dilation, stride, counts)]
    result = reduce(
        np.array([padded[key] for key in keys]), np.array([is_real[key] for key in keys])
    )
    return (
        _pad_spatial(result, *np.split(_per_axis(out_pads, 0, 2 * rank), 2)) if out_pads else result
    )


average_pool = functools.partial(_pool, lambda windows, real: windows.mean(0, where=real))
max_pool = functools.partial(
    _pool, lambda windows, real: windows.max(0, where=real, initial=np.nanmin(windows, initial=0))
)


def _source_coordinates(size, count, factor, transformation):
    index, half = np.arange(count, dtype=np.float32), np.float32(0.5)
    if count == 1 and transformation not in ("half_pixel", "asymmetric"):
        return index + (half * (size - 1) if transformation == "tf_crop_and_resize" else 0)
    if transformation in ("align_corners", "tf_crop_and_resize"):
        return index * (np.float32(size - 1) / np.float32(count - 1))
    if transformation == "asymmetric":
        return index * np.float32(1 / factor)
    return (index + half) * np.float32(1 / factor) - half


def _cubic_weights(t, a=-0.75):
    """For the four neighbours of a point that lies `t` beyond the second."""
    return [
        a * t**3 - 2 * a * t**2 + a * t,
        (a + 2) * t**3 - (a + 3) * t**2 + 1,
        -(a + 2) * t**3 + (2 * a + 3) * t**2 - a * t,
        -a * t**3 + a * t**2,
    ]


def interpolate(
    x, scale_factor, mode="nearest", nearest_mode="round_prefer_floor",
    coordinate_transformation_mode="half_pixel",
):  # fmt: skip
    for axis, factor in enumerate(scale_factor):
        size = x.shape[axis]
        if factor == 1:
            continue
        at = _source_coordinates(size, int(size * factor), factor, coordinate_transformation_mode)
        below = np.floor(at).astype(int)
        t = at.astype(np.float64) - below
        if mode == "nearest":
            goes_up = {
                "round_prefer_floor": t > 0.5, "round_prefer_ceil": t >= 0.5, "floor": t < 0,
                "ceil": t > 0,
            }  # fmt: skip
            x = np.take(x, below + goes_up[nearest_mode], axis, mode="clip")
            continue
        first, weights = (0, [1 - t, t]) if mode == "linear" else (-1, _cubic_weights(t))
        rows = np.moveaxis(x, axis, -1)
        terms = (
            np.take(rows, below + i, -1, mode="clip") * w for i, w in enumerate(weights, first)
        )
        x = np.moveaxis(sum(terms), -1, axis)
    return x


def _bilinear(image, y, x):
    _, height, width = image.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return 0
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    top, left = int(y), int(x)
    bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
    row = image[:, top] + (y - top) * (image[:, bottom] - image[:, top])
    return row[:, left] + (x - left) * (row[:, right] - row[:, left])


def roi_align(x, rois, batch_index, output_size, spatial_scale, sampling_ratio):
    result = np.zeros((len(rois), x.shape[1], *output_size))
    offsets = [(sample + 0.5) / sampling_ratio for sample in range(sampling_ratio)]
    for box, (x1, y1, x2, y2) in enumerate((rois * spatial_scale).tolist()):
        tall, wide = max(y2 - y1, 1) / output_size[0], max(x2 - x1, 1) / output_size[1]
        for i, j, dy, dx in itertools.product(*map(range, output_size), offsets, offsets):
            point = y1 + (i + dy) * tall, x1 + (j + dx) * wide
            result[box, :, i, j] += _bilinear(x[batch_index[box]], *point)
    return result / sampling_ratio**2


def _by_channel(x, *vectors):
    return (vector.reshape(-1, *[1] * (x.ndim - 2)) for vector in vectors)


def layer_norm(x, weight, bias, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * weight + bias


def rms_norm(x, weight, eps=1e-6):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps) * weight


def group_norm(x, weight, bias, num_groups, eps=1e-5):
    groups = x.reshape(len(x), num_groups, math.prod(x.shape[1:]) // num_groups)
    weight, bias = _by_channel(x, weight, bias)
    return layer_norm(groups, 1, 0, eps).reshape(x.shape) * weight + bias


def batch_norm_inference(x, scale, bias, mean, var, epsilon=1e-5, **_):
    scale, bias, mean, var = _by_channel(x, scale, bias, mean, var)
    return (x - mean) / np.sqrt(var + epsilon) * scale + bias


def batch_norm(x, scale, bias, mean, var, epsilon=1e-5, momentum=0.9):
    axes = (0, *range(2, x.ndim))
    return (
        batch_norm_inference(x, scale, bias, x.mean(axes), x.var(axes), epsilon),
        momentum * mean + (1 - momentum) * x.mean(axes),
        momentum * var + (1 - momentum) * x.var(axes),
    )


def attention(q, k, v, mask=True, bias=0, causal=False, scale=None):
    k, v = (np.repeat(each, q.shape[2] // k.shape[2], 2) for each in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) * scale + bias
    queries, keys = scores.shape[2:]
    if causal:
        mask = mask & np.tri(queries, keys, keys - queries, bool)
    weights = np.nan_to_num(softmax(np.where(mask, scores, -np.inf)))
    return np.einsum("bhqk,bkhd->bqhd", weights, v)


def rope(x, positions=None, base=10000, interleaved=False):
    half = x.shape[-1] // 2
    positions = np.arange(x.shape[1]) if positions is None else positions
    angles = np.broadcast_to(positions, x.shape[:2])[..., None, None] / base ** (
        np.arange(half) / half
    )
    real, imaginary = np.s_[::2, 1::2] if interleaved else np.s_[:half, half:]
    turned = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles)
    result = np.empty_like(x)
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result


def threefry(key, counter):
    """Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers" (2011)."""
    keys = [*key, key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)]
    a, b = counter[0] + keys[0], counter[1] + keys[1]
    for block in range(1, 6):
        for bits in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << bits | b >> (32 - bits)) ^ a
        a, b = a + keys[block % 3], b + keys[(block + 1) % 3] + block
    return a, b


@functools.cache
def _words(key, shape):
    index = np.arange(math.prod(shape), dtype=np.uint32)
    return [word.reshape(shape) for word in threefry(np.array(key, np.uint32), (index, 0 * index))]


def random_words(seed, shape):
    """Two words for each element: the seed is the key, and the element's index the counter."""
    return _words(tuple(seed), tuple(shape))


def shaped_dropout(x, seed, shape, ratio):
    return np.where(random_words(seed, shape)[0] >= int(ratio * 2**32), x / (1 - ratio), 0)


def dropout(x, seed, p):
    return shaped_dropout(x, seed, x.shape, p)


def random_uniform(seed, shape, low=0, high=1, **_):
    first, second = random_words(seed, shape)
    return low + (high - low) * (first + second / 2**32) / 2**32


def random_normal(seed, shape, mean=0, std=1, **_):
    first, second = ((word + 0.5) / 2**32 for word in random_words(seed, shape))
    return mean + std * np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second)


def split_random_seed(seed, n=2):
    return list(np.stack(random_words(seed, (n,)), 1))
