"""Cases for convolutions, pooling, resampling, normalisation, attention and random numbers."""

import numpy as np

import abele
import references
from abele import ops
from op_table import (
    ALL,
    EXACT,
    FLOAT,
    INTEGERS,
    NUMBERS,
    ROUNDING,
    SIZES,
    add,
    cases_of,
    distinct,
    positive,
    rng,
    sample,
)

# The shape of the input, the kernel's, and options that convolutions and pooling share.
WINDOWS = [
    ((2, 2, 9), (3,), {}),
    ((1, 2, 17), (4,), {"stride": (3,), "padding": (2, 1), "dilation": (2,)}),
    ((1, 2, 3, 4), (1, 1), {}),
    ((1, 2, 3, 4), (3, 4), {}),
    ((2, 2, 4, 5), (2, 3), {"stride": (2, 1), "padding": (1, 0, 0, 2)}),
    ((1, 2, 5, 6), (2, 2), {"dilation": (3, 2), "padding": (1, 1, 1, 1)}),
    ((1, 2, 5, 5), (2, 1), {"stride": (3, 3)}),
    ((1, 2, 3, 3, 4), (2, 1, 3), {"stride": (1, 2, 2), "padding": (1, 0, 1, 0, 0, 2)}),
    ((0, 2, 3, 4), (2, 2), {}),
]
PAD_TYPES = ["same_upper", "same_lower", "valid"]


def add_convolutions():
    conv = cases_of(ops.conv, references.conv, ROUNDING)
    transposed = cases_of(ops.conv_transpose, references.conv_transpose, ROUNDING)

    def both(shape, kernel, outputs=3, dtype=FLOAT[0], groups=1, **options):
        x, inputs = sample(shape, dtype), shape[1]
        conv(x, sample((outputs, inputs // groups, *kernel), dtype), groups=groups, **options)
        transposed(x, sample((inputs, outputs // groups, *kernel), dtype), groups=groups, **options)

    for shape, kernel, options in WINDOWS:
        both(shape, kernel, **options)
    for pad_type in PAD_TYPES:
        both((1, 2, 4, 5), (2, 3), pad_type=pad_type)
        both((1, 2, 4, 5), (3, 2), pad_type=pad_type, stride=(2, 2), dilation=(1, 2))
        both((1, 2, 6), (1,), pad_type=pad_type, stride=(3,))
    for groups, outputs in [(2, 6), (4, 4), (4, 8)]:
        both((1, 4, 3, 4), (2, 2), outputs, groups=groups, padding=(1, 0, 0, 1))
    for channels in (1, 7, 8, 9, 17):
        both((1, channels, 3), (2,), channels)
    for dtype in FLOAT[1:]:
        both((2, 2, 4, 5), (2, 3), dtype=dtype, stride=(2, 1), padding=(1, 0, 0, 2))
    both((2, 16, 9, 9), (3, 3), 17, padding=(1, 1, 1, 1))
    conv(sample((1, 2, 2)), sample((3, 2, 2)), padding=(3, 4))
    conv(sample((1, 0, 4)), sample((3, 0, 2)))
    conv(sample((1, 2, 4)), sample((0, 2, 2)))
    for options in [
        {"output_padding": (1, 2)},
        {"output_padding": (1, 0), "padding": (1, 2, 0, 1)},
        {"output_shape": (6, 9)},
        {"output_shape": (8, 12)},
        {"output_shape": (1, 3, 6, 10), "pad_type": "same_upper"},
    ]:
        transposed(sample((1, 2, 3, 4)), sample((2, 3, 3, 2)), stride=(2, 3), **options)


def add_pooling():
    for case, dtypes in [
        (cases_of(ops.average_pool, references.average_pool, ROUNDING), FLOAT),
        (cases_of(ops.max_pool, references.max_pool), NUMBERS),
    ]:
        for shape, kernel, options in WINDOWS:
            case(distinct(shape), kernel_size=kernel, **options)
        for auto_pad in PAD_TYPES:
            case(distinct((1, 2, 4, 5)), kernel_size=(3, 2), stride=(2, 2), auto_pad=auto_pad)
        for options in [
            {"stride": (2, 4), "ceil_mode": True},
            {"stride": (3, 3), "padding": (1, 1, 1, 1), "ceil_mode": True},
            {"out_pads": (1, 0, 0, 2)},
            {"in_dilations": (2, 1)},
        ]:
            case(distinct((1, 2, 5, 7)), kernel_size=(2, 2), **options)
        case(distinct((1, 2, 3, 33)), kernel_size=(2, 9), stride=(1, 4), padding=(0, 3, 0, 3))
        case(distinct((1, 2, 9, 10)), kernel_size=(9, 10))
        for size in SIZES[1:]:
            case(distinct((1, 1, size)), kernel_size=(2,))
        for dtype in dtypes:
            case(distinct((1, 2, 4, 9), dtype), kernel_size=(2, 3), padding=(1, 1, 0, 1))
        for kernel in (2, 9):
            x = sample((1, 1, 17))
            x[..., 8] = np.nan
            case(x, kernel_size=(kernel,), differentiable=False)


def add_resampling():
    nearest = cases_of(ops.interpolate, references.interpolate, EXACT)
    filtered = cases_of(ops.interpolate, references.interpolate, ROUNDING)
    for transformation in [
        "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
    ]:  # fmt: skip
        for shape, factors in [((4, 7), (2, 0.6)), ((3, 10), (0.4, 1.7))]:
            options = {"scale_factor": factors, "coordinate_transformation_mode": transformation}
            for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
                nearest(sample(shape), nearest_mode=rounding, **options)
            for mode in ("linear", "cubic"):
                filtered(sample(shape), mode=mode, **options)
    for shape, factors in [
        ((), ()), ((9,), (0.1,)), ((0, 3), (2, 2)), ((1,), (3,)), ((1, 2, 3, 4), (1, 1, 2, 2)),
        ((2, 2, 2, 2, 3), (1, 1.5, 2, 0.5, 3)),
    ]:  # fmt: skip
        filtered(sample(shape), scale_factor=factors, mode="linear")
    for dtype in ALL:
        nearest(sample((2, 9), dtype), scale_factor=(1.5, 2))
    for dtype in FLOAT[1:]:
        filtered(sample((2, 9), dtype), scale_factor=(1.5, 2), mode="cubic")

    case = cases_of(ops.roi_align, references.roi_align, ROUNDING)
    # A plain box, one that is too thin, one that is inverted, and one that overhangs every edge.
    boxes = [
        [0.6, 0.3, 3.7, 2.9],
        [1.2, 0.4, 1.4, 2.3],
        [3.3, 2.2, 1.1, 0.3],
        [-3.7, -2.6, 8.9, 7.1],
    ]
    owners = np.int32([1, 0, 0, 1])
    for dtype in FLOAT:
        arrays = sample((2, 2, 4, 5), dtype), np.array(boxes, dtype), owners
        case(*arrays, output_size=(2, 3), spatial_scale=1.0, sampling_ratio=2)
    arrays = sample((2, 9, 2, 3)), np.float32(boxes), owners.astype(np.uint32)
    case(*arrays, output_size=(1, 1), spatial_scale=0.5, sampling_ratio=3)
    arrays = sample((1, 2, 3, 3)), sample((0, 4)), owners[:0]
    case(*arrays, output_size=(2, 2), spatial_scale=1.0, sampling_ratio=1)


def add_normalisation():
    def cases(op):
        return cases_of(op, getattr(references, op.__name__), ROUNDING)

    def vectors(count, size, dtype=FLOAT[0]):
        return [sample((size,), dtype) for _ in range(count)]

    for op, count in [(ops.layer_norm, 2), (ops.rms_norm, 1)]:
        for shape in [(9,), (0, 9), (2, 3, 5), *((2, size) for size in SIZES)]:
            cases(op)(sample(shape), *vectors(count, shape[-1]))
        for dtype in FLOAT:
            cases(op)(sample((3, 17), dtype), *vectors(count, 17, dtype), eps=0.1)
        cases(op)(sample((3, 17), FLOAT[2]), *vectors(count, 17))

    shaped = [(shape, FLOAT[0]) for shape in [(5, 6), (2, 6, 9), (2, 6, 2, 3), (1, 6, 2, 2, 2)]]
    for shape, dtype in shaped + [((2, 6, 5), dtype) for dtype in FLOAT[1:]]:
        x, affine = sample(shape, dtype), vectors(2, 6, dtype)
        for groups in (1, 2):
            cases(ops.group_norm)(x, *affine, num_groups=groups)
        cases(ops.group_norm)(x, *affine, num_groups=6, eps=0.5)
        for op in (ops.batch_norm, ops.batch_norm_inference):
            statistics = sample((6,), dtype), positive((6,), dtype)
            cases(op)(x, *affine, *statistics)
            cases(op)(x, *affine, *statistics, epsilon=0.1, momentum=0.25)
    cases(ops.group_norm)(sample((0, 6, 5)), *vectors(2, 6), num_groups=3)
    cases(ops.batch_norm_inference)(sample((0, 6)), *vectors(3, 6), positive((6,)))


def add_attention():
    def operands(queries=3, keys=5, heads=2, shared=2, size=4, batch=2, dtype=FLOAT[0]):
        shapes = (queries, heads, size), (keys, shared, size), (keys, shared, 3)
        return [sample((batch, *shape), dtype) for shape in shapes]

    def biased(attention):
        return lambda q, k, v, bias, **options: attention(q, k, v, bias=bias, **options)

    case = cases_of(ops.attention, references.attention, ROUNDING)
    for dtype in FLOAT:
        case(*operands(dtype=dtype))
    for queries, keys in [(4, 4), (1, 5), (3, 5), (5, 3)]:
        case(*operands(queries, keys), causal=True)
    for shared in (1, 2):
        case(*operands(heads=4, shared=shared), scale=0.3, causal=shared == 2)
    for size in (1, 8, 9, 17):
        case(*operands(2, size, 1, 1, size, 1))
    case(*operands(33, 65, 4, 2, 16), causal=True)
    for sizes in ({"batch": 0}, {"queries": 0}, {"keys": 0}):
        case(*operands(**sizes))
    for shape in [(), (5,), (3, 5), (2, 1, 3, 5), (2, 4, 3, 1)]:
        arrays = operands(heads=4)
        case(*arrays, sample(shape, ALL[-1]))
        functions = biased(ops.attention), biased(references.attention)
        add("attention", *functions, [*arrays, sample(shape)], ROUNDING)
    case(*operands(2, 2), np.array([[True, True], [False, False]]))
    case(*operands(), sample((3, 5), ALL[-1]), sample((2, 1, 5)), causal=True)

    rope = cases_of(ops.rope, references.rope, ROUNDING)
    for interleaved in (False, True):
        for dtype in FLOAT:
            rope(sample((2, 3, 2, 8), dtype), interleaved=interleaved)
        for size in (0, 2, 18, 34):
            rope(sample((1, 3, 2, size)), interleaved=interleaved, base=100.0)
    for shape, dtype in zip([(), (3,), (1, 3), (2, 3), (2, 1)], INTEGERS[::-1], strict=False):
        rope(sample((2, 3, 2, 4)), rng.integers(20, size=shape, dtype=dtype))
    # Float32 could not hold these angles.
    rope(sample((1, 3, 1, 8)), np.int32([-4097, 131071, 1000003]))


def add_random_ops():
    def seed():
        return rng.integers(2**32, size=2, dtype=np.uint32)

    # The generator is a long formula, so each case is slow to compile.
    typed = [((), FLOAT[0]), ((0,), FLOAT[0]), *(((3, 11), dtype) for dtype in FLOAT)]
    uniform = cases_of(ops.random_uniform, references.random_uniform, ROUNDING)
    normal = cases_of(ops.random_normal, references.random_normal, ROUNDING)
    dropout = cases_of(ops.dropout, references.dropout, ROUNDING)
    shaped = cases_of(ops.shaped_dropout, references.shaped_dropout, ROUNDING)
    for shape, dtype in typed:
        for case in (uniform, normal):
            case(seed(), shape=shape, dtype=abele.dtype.as_dtype(dtype), result=dtype)
        dropout(sample(shape, dtype), seed(), p=0.3)
    uniform(seed(), shape=(17,), low=-2.0, high=3.0)
    normal(seed(), shape=(17,), mean=-2.0, std=3.0)
    dropout(sample((17,)), seed(), p=0.0)
    for shape in [(3, 9), (3, 1), (9,), ()]:
        shaped(sample((3, 9)), seed(), shape=shape, ratio=0.5)
    for options in ({}, {"n": 1}, {"n": 9}):
        cases_of(ops.split_random_seed, references.split_random_seed)(seed(), **options)


add_convolutions()
add_pooling()
add_resampling()
add_normalisation()
add_attention()
add_random_ops()
