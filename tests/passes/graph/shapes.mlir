// RUN: abele-opt %s --abele-simplify | FileCheck %s

!square = tensor<3x3xf32>

module attributes {abele.functional} {

// CHECK-LABEL: @reshapes_cancel
// CHECK-NEXT: return %arg0
abele.graph @reshapes_cancel(%x: tensor<6xf32>) -> tensor<6xf32> {
  %0 = abele.reshape %x : tensor<6xf32> -> tensor<1x6xf32>
  %1 = abele.transpose %0 [1, 0] : tensor<1x6xf32> -> tensor<6x1xf32>
  %2 = abele.broadcast %1 [0, 2] : tensor<6x1xf32> -> tensor<6x1x1xf32>
  %3 = abele.reduce sum %2 [1, 2] : tensor<6x1x1xf32> -> tensor<6xf32>
  abele.return %3 : tensor<6xf32>
}

// CHECK-LABEL: @transposes_merge
// CHECK-NEXT: abele.transpose %arg0 [2, 1, 0]
// CHECK-NEXT: return
abele.graph @transposes_merge(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = abele.transpose %x [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %1 = abele.transpose %0 [1, 0, 2] : tensor<3x4x2xf32> -> tensor<4x3x2xf32>
  abele.return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: @broadcast_absorbs_its_neighbours
// CHECK-NEXT: abele.broadcast %arg0 [0] : tensor<3xf32> -> tensor<3x10xf32>
// CHECK-NEXT: return
abele.graph @broadcast_absorbs_its_neighbours(%x: tensor<3xf32>) -> tensor<3x10xf32> {
  %0 = abele.reshape %x : tensor<3xf32> -> tensor<1x3xf32>
  %1 = abele.broadcast %0 [1, 2] : tensor<1x3xf32> -> tensor<2x1x3xf32>
  %2 = abele.broadcast %1 [0, 1, 2] : tensor<2x1x3xf32> -> tensor<2x1x3x5xf32>
  %3 = abele.transpose %2 [2, 0, 1, 3] : tensor<2x1x3x5xf32> -> tensor<3x2x1x5xf32>
  %4 = abele.reshape %3 : tensor<3x2x1x5xf32> -> tensor<3x10xf32>
  abele.return %4 : tensor<3x10xf32>
}

// CHECK-LABEL: @transpose_before_broadcast
// CHECK-NEXT: %[[T:.*]] = abele.transpose %arg0 [1, 0]
// CHECK-NEXT: abele.broadcast %[[T]] [0, 1]
abele.graph @transpose_before_broadcast(%x: tensor<2x3xf32>) -> tensor<3x2x5xf32> {
  %0 = abele.broadcast %x [0, 2] : tensor<2x3xf32> -> tensor<2x5x3xf32>
  %1 = abele.transpose %0 [2, 0, 1] : tensor<2x5x3xf32> -> tensor<3x2x5xf32>
  abele.return %1 : tensor<3x2x5xf32>
}

// The new shape has an axis of size 3, but it is not the input's.
// CHECK-LABEL: @reshape_cuts_across_broadcast
// CHECK-NEXT: abele.broadcast
// CHECK-NEXT: abele.reshape
abele.graph @reshape_cuts_across_broadcast(%x: tensor<3xf32>) -> tensor<3x2xf32> {
  %0 = abele.broadcast %x [1] : tensor<3xf32> -> tensor<2x3xf32>
  %1 = abele.reshape %0 : tensor<2x3xf32> -> tensor<3x2xf32>
  abele.return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @rearranged_constant
// CHECK-NEXT: abele.constant 7 : tensor<2x3xi32>
// CHECK-NEXT: return
abele.graph @rearranged_constant() -> tensor<2x3xi32> {
  %0 = abele.constant 7 : tensor<3xi32>
  %1 = abele.broadcast %0 [0] : tensor<3xi32> -> tensor<3x2xi32>
  %2 = abele.transpose %1 [1, 0] : tensor<3x2xi32> -> tensor<2x3xi32>
  abele.return %2 : tensor<2x3xi32>
}

// CHECK-LABEL: @compute_before_broadcast
// CHECK: %[[PRODUCT:.*]] = abele.mul %arg0, %{{.*}} : tensor<3xf32>
// CHECK: %[[ROWS:.*]] = abele.broadcast %[[PRODUCT]] [0]
// CHECK: abele.add %[[ROWS]], %{{.*}} : tensor<3x3xf32>
abele.graph @compute_before_broadcast(%x: tensor<3xf32>) -> !square {
  %two = abele.constant 2.0 : !square
  %rows = abele.broadcast %x [0] : tensor<3xf32> -> !square
  %columns = abele.broadcast %x [1] : tensor<3xf32> -> !square
  %0 = abele.mul %rows, %two : !square
  %1 = abele.add %0, %columns : !square
  abele.return %1 : !square
}

// CHECK-LABEL: @transposed_operands
// CHECK-NEXT: abele.dot %arg0 transposed, %arg1 :
// CHECK-NEXT: return
abele.graph @transposed_operands(%a: !square, %b: !square) -> !square {
  %at = abele.transpose %a [1, 0] : !square -> !square
  %bt = abele.transpose %b [1, 0] : !square -> !square
  %0 = abele.dot %at, %bt transposed : !square, !square -> !square
  abele.return %0 : !square
}

// CHECK-LABEL: @transposed_product
// CHECK-NEXT: abele.dot %arg1 transposed, %arg0 :
// CHECK-NEXT: return
abele.graph @transposed_product(%a: !square, %b: !square) -> !square {
  %0 = abele.dot %a transposed, %b : !square, !square -> !square
  %1 = abele.transpose %0 [1, 0] : !square -> !square
  abele.return %1 : !square
}

// CHECK-LABEL: @product_is_computed_once
// CHECK-NEXT: abele.dot
// CHECK-NEXT: abele.transpose
abele.graph @product_is_computed_once(%a: !square, %b: !square) -> (!square, !square) {
  %0 = abele.dot %a, %b : !square, !square -> !square
  %1 = abele.transpose %0 [1, 0] : !square -> !square
  abele.return %0, %1 : !square, !square
}

// CHECK-LABEL: @zero_size
// CHECK-NEXT: abele.constant 0.000000e+00 : tensor<3x0xf32>
// CHECK-NEXT: abele.constant 0.000000e+00 : tensor<3xf32>
// CHECK-NEXT: abele.constant 0xFF800000 : tensor<3xf32>
// CHECK-NEXT: abele.constant 0.000000e+00 : tensor<3x3xf32>
// CHECK-NEXT: return
abele.graph @zero_size(%x: tensor<3x0xf32>)
    -> (tensor<3x0xf32>, tensor<3xf32>, tensor<3xf32>, !square) {
  %0 = abele.exp %x : tensor<3x0xf32>
  %1 = abele.reduce sum %x [1] : tensor<3x0xf32> -> tensor<3xf32>
  %2 = abele.reduce max %x [1] : tensor<3x0xf32> -> tensor<3xf32>
  %3 = abele.dot %x, %x transposed : tensor<3x0xf32>, tensor<3x0xf32> -> !square
  abele.return %0, %1, %2, %3 : tensor<3x0xf32>, tensor<3xf32>, tensor<3xf32>, !square
}

// CHECK-LABEL: @reduced_transpose
// CHECK-NEXT: %[[SUM:.*]] = abele.reduce sum %arg0 [1] : tensor<2x3x4xf32> -> tensor<2x4xf32>
// CHECK-NEXT: abele.transpose %[[SUM]] [1, 0]
abele.graph @reduced_transpose(%x: tensor<2x3x4xf32>) -> tensor<4x2xf32> {
  %0 = abele.transpose %x [2, 0, 1] : tensor<2x3x4xf32> -> tensor<4x2x3xf32>
  %1 = abele.reduce sum %0 [2] : tensor<4x2x3xf32> -> tensor<4x2xf32>
  abele.return %1 : tensor<4x2xf32>
}

// CHECK-LABEL: @scattered_axes
// CHECK-NEXT: %[[A:.*]] = abele.reduce max %arg0 [4]
// CHECK-NEXT: %[[B:.*]] = abele.reduce max %[[A]] [2]
// CHECK-NEXT: abele.reduce max %[[B]] [0]
abele.graph @scattered_axes(%x: tensor<2x3x4x5x6xf32>) -> tensor<3x5xf32> {
  %0 = abele.reduce max %x [0, 2, 4] : tensor<2x3x4x5x6xf32> -> tensor<3x5xf32>
  abele.return %0 : tensor<3x5xf32>
}

// CHECK-LABEL: @size_one_is_no_gap
// CHECK-NEXT: abele.reduce sum %arg0 [0, 2]
// CHECK-NEXT: return
abele.graph @size_one_is_no_gap(%x: tensor<2x1x4xf32>) -> tensor<1xf32> {
  %0 = abele.reduce sum %x [0, 2] : tensor<2x1x4xf32> -> tensor<1xf32>
  abele.return %0 : tensor<1xf32>
}

}
