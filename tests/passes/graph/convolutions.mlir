// RUN: abele-opt %s --abele-legalise-convolutions | FileCheck %s

!x = tensor<1x2x12xf32>
!w = tensor<4x2x3xf32>
!y = tensor<1x4x3xf32>

module attributes {abele.functional} {

// The windows cover elements 1 to 7 of 12.
// CHECK-LABEL: @cuts_the_input
// CHECK-NEXT: %[[X:.*]] = abele.slice %arg0 [0, 0, 1] {{.*}} -> tensor<1x2x7xf32>
// CHECK-NEXT: abele.convolution forward %[[X]], %arg1 {{.*}}pad_low = array<i64: 0>
abele.graph @cuts_the_input(%x: !x, %w: !w) -> !y {
  %0 = abele.convolution forward %x, %w {strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_low = array<i64: -1>, groups = 1} : (!x, !w) -> !y
  abele.return %0 : !y
}

// CHECK-LABEL: @pads_the_gradient
// CHECK-NEXT: %[[X:.*]] = abele.convolution input_grad {{.*}} -> tensor<1x2x7xf32>
// CHECK: abele.insert %[[X]] into %{{.*}} [0, 0, 1]
abele.graph @pads_the_gradient(%y: !y, %w: !w) -> !x {
  %0 = abele.convolution input_grad %y, %w {strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_low = array<i64: -1>, groups = 1} : (!y, !w) -> !x
  abele.return %0 : !x
}

// CHECK-LABEL: @only_padding
// CHECK-NEXT: abele.constant 0.0
// CHECK-NEXT: return
abele.graph @only_padding(%x: !x, %w: !w) -> !y {
  %0 = abele.convolution forward %x, %w {strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_low = array<i64: 7>, groups = 1} : (!x, !w) -> !y
  abele.return %0 : !y
}

// CHECK-LABEL: @integers
// CHECK-NOT: abele.convolution
// CHECK: abele.gather
// CHECK: abele.dot
abele.graph @integers(%x: tensor<1x2x5xi32>, %w: tensor<4x2x3xi32>) -> tensor<1x4x3xi32> {
  %0 = abele.convolution forward %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_low = array<i64: 0>, groups = 1}
      : (tensor<1x2x5xi32>, tensor<4x2x3xi32>) -> tensor<1x4x3xi32>
  abele.return %0 : tensor<1x4x3xi32>
}

}
