"""A convolution of float8 data, whose scale is known only when the program runs."""

import numpy as np

import abele
from abele import ops


def layer(x: abele.Tensor, w: abele.Tensor, log2_scale: abele.Tensor) -> abele.Tensor:
    """The result is float16."""
    return ops.gelu(ops.conv_pow2scaled(x, w, log2_scale))


# With three bits of mantissa, 0.77 becomes 0.75, and 0.3 becomes 0.3125.
images = np.full((2, 10, 5, 5), 0.77, np.float16)
filters = np.full((20, 10, 3, 3), 0.3, np.float32)

ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream(images.shape, abele.float16, "images")
    x = ops.pow2scale_cast_to_fp8(ops.host_load(source), abele.constant(0), abele.float8_143)
    w = abele.variable(abele.fp8_utils.host_pow2scale_cast_to_fp8(filters, abele.float8_143))
    log2_scale = abele.variable(1)

    (y,) = ops.call(ir.create_graph(layer, x, w, log2_scale), x, w, log2_scale)
    output = abele.d2h_stream(y.shape, abele.float16, "y")
    ops.host_store(output, y)

result = abele.Session(ir).run({source: images})[output]
print("y =", result)
# gelu leaves a number this large as it is.
expected = np.full((2, 20, 3, 3), 2 * (10 * 3 * 3) * 0.75 * 0.3125, np.float16)
np.testing.assert_array_equal(result, expected, strict=True)
