// RUN: abele-opt %s --split-input-file --abele-fuse | FileCheck %s

// A bias and an activation become the matmul's epilogue. The broadcast is read through.
// CHECK-LABEL: @layer
// CHECK:       abele.fusion contraction(%arg0, %arg1, %arg2)
// CHECK-NEXT:  ^bb0
// CHECK-NEXT:  abele.dot
// CHECK-NEXT:  abele.broadcast
// CHECK-NEXT:  abele.add
// CHECK-NEXT:  abele.tanh
// CHECK-NEXT:  abele.yield
// CHECK-NOT:   abele.fusion
abele.graph @layer(%x: tensor<8x4xf32>, %w: tensor<4x2xf32>, %b: tensor<2xf32>) -> tensor<8x2xf32> {
  %0 = abele.dot %x, %w : tensor<8x4xf32>, tensor<4x2xf32> -> tensor<8x2xf32>
  %1 = abele.broadcast %b [1] : tensor<2xf32> -> tensor<8x2xf32>
  %2 = abele.add %0, %1 : tensor<8x2xf32>
  %3 = abele.tanh %2 : tensor<8x2xf32>
  abele.return %3 : tensor<8x2xf32>
}

// -----

// A refusal names the producer, its line and the reason.
// CHECK-LABEL: @transposed
// CHECK:       abele.fusion map
// CHECK:       abele.fusion map
// CHECK-SAME:  refusals = ["exp at model.py:7: the value is read transposed or broadcast"]
abele.graph @transposed(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = abele.exp %x : tensor<4x4xf32> loc("model.py":7:0)
  %1 = abele.transpose %0 [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %2 = abele.add %1, %x : tensor<4x4xf32>
  abele.return %2 : tensor<4x4xf32>
}

// -----

// One kernel for `exp` and `add` would have to run both before and after the transfers.
// CHECK-LABEL: @around_effects
// CHECK:       abele.exp
// CHECK:       abele.host_store
// CHECK-NEXT:  abele.host_load
// CHECK-NEXT:  abele.fusion map{{.*}}other work must run between them
abele.stream h2d @in : tensor<4xf32>
abele.stream d2h @out : tensor<4xf32>
abele.graph @around_effects(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = abele.exp %x : tensor<4xf32>
  abele.host_store @out, %0 : tensor<4xf32>
  %1 = abele.host_load @in : tensor<4xf32>
  %2 = abele.add %0, %1 : tensor<4xf32>
  abele.return %2 : tensor<4xf32>
}

// -----

// The square is cheaper to compute again than to store.
// CHECK-LABEL: @recomputed
// CHECK:       abele.fusion map(%arg0) : (tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK:       abele.mul
// CHECK:       abele.fusion contraction
// CHECK:       abele.mul
// CHECK:       abele.add
abele.graph @recomputed(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = abele.mul %x, %x : tensor<4x4xf32>
  %1 = abele.exp %0 : tensor<4x4xf32>
  %2 = abele.dot %1, %x : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %3 = abele.add %2, %0 : tensor<4x4xf32>
  abele.return %3 : tensor<4x4xf32>
}

// -----

// A large sum across rows is shared among tasks, and a small kernel finishes it.
// CHECK-LABEL: @column_sums
// CHECK:       abele.fusion row(%arg0) : (tensor<1000x256xf32>) -> tensor<7x256xf32>
// CHECK:       abele.partial_reduce sum {{.*}} by 143
// CHECK:       abele.fusion row({{.*}} -> tensor<256xf32>
abele.graph @column_sums(%x: tensor<1000x256xf32>) -> tensor<256xf32> {
  %0 = abele.reduce sum %x [0] : tensor<1000x256xf32> -> tensor<256xf32>
  abele.return %0 : tensor<256xf32>
}
