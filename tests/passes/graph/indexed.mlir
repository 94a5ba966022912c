// RUN: abele-opt %s --abele-simplify | FileCheck %s

!t = tensor<12xf32>

module attributes {abele.functional} {

// CHECK-LABEL: @slices
// CHECK-NEXT: %[[SLICE:.*]] = abele.slice %arg0 [9] by [-4]
// CHECK-NEXT: return %[[SLICE]], %arg0
abele.graph @slices(%x: !t) -> (tensor<2xf32>, !t) {
  %0 = abele.slice %x [1] by [2] : !t -> tensor<6xf32>
  %1 = abele.slice %0 [4] by [-2] : tensor<6xf32> -> tensor<2xf32>
  %2 = abele.slice %x [11] by [-1] : !t -> !t
  %3 = abele.slice %2 [11] by [-1] : !t -> !t
  abele.return %1, %3 : tensor<2xf32>, !t
}

// CHECK-LABEL: @whole_inserts
// CHECK-NEXT: %[[REVERSED:.*]] = abele.slice %arg1 [11] by [-1]
// CHECK-NEXT: return %arg1, %[[REVERSED]]
abele.graph @whole_inserts(%x: !t, %y: !t) -> (!t, !t) {
  %0 = abele.insert %y into %x [0] by [1] : !t -> !t
  %1 = abele.insert %y into %x [11] by [-1] : !t -> !t
  abele.return %0, %1 : !t, !t
}

// CHECK-LABEL: @same_window
// CHECK-NEXT: return %arg1, %arg0
abele.graph @same_window(%x: !t, %y: tensor<3xf32>) -> (tensor<3xf32>, !t) {
  %0 = abele.insert %y into %x [2] by [3] : tensor<3xf32> -> !t
  %1 = abele.slice %0 [2] by [3] : !t -> tensor<3xf32>
  %2 = abele.slice %x [2] by [3] : !t -> tensor<3xf32>
  %3 = abele.insert %2 into %x [2] by [3] : tensor<3xf32> -> !t
  abele.return %1, %3 : tensor<3xf32>, !t
}

// CHECK-LABEL: @empty_operands
// CHECK-NEXT: %[[ONE:.*]] = abele.constant 1.0
// CHECK-NEXT: return %arg0, %arg0, %[[ONE]]
abele.graph @empty_operands(%x: !t, %y: tensor<0xf32>, %i: tensor<0xi32>) -> (!t, !t, tensor<f32>) {
  %0 = abele.insert %y into %x [0] by [1] : tensor<0xf32> -> !t
  %1 = abele.scatter %x, %i, %y {axis = 0} : (!t, tensor<0xi32>, tensor<0xf32>) -> !t
  %2 = abele.reduce prod %y [0] : tensor<0xf32> -> tensor<f32>
  abele.return %0, %1, %2 : !t, !t, tensor<f32>
}

}
