// RUN: abele-opt %s --split-input-file --abele-share-loops | FileCheck %s

// The rows are cut in two. The weights and the counter go to each share whole.
// CHECK-LABEL: abele.graph @rows(
// CHECK: %[[ROWS:.*]] = abele.reshape %arg0 : tensor<16x64xf32> -> tensor<2x8x64xf32>
// CHECK: abele.parallel_call 2 @rows_share(%[[ROWS]], %arg2, %arg1) split 1
// CHECK-SAME: -> (tensor<2x8x64xf32>, tensor<2xi32>)
// CHECK-LABEL: abele.graph @rows_share(
// CHECK: abele.loop 100
// CHECK: abele.dot {{.*}} -> tensor<8x64xf32>
module attributes {abele.functional} {
  abele.graph @rows(%h: tensor<16x64xf32>, %w: tensor<64x64xf32>, %count: tensor<i32>)
      -> (tensor<16x64xf32>, tensor<i32>) {
    %last:2 = abele.loop 100(%h, %count)
        : (tensor<16x64xf32>, tensor<i32>) -> (tensor<16x64xf32>, tensor<i32>) {
    ^bb0(%rows: tensor<16x64xf32>, %n: tensor<i32>):
      %next = abele.dot %rows, %w : tensor<16x64xf32>, tensor<64x64xf32> -> tensor<16x64xf32>
      %twice = abele.add %n, %n : tensor<i32>
      abele.yield %next, %twice : tensor<16x64xf32>, tensor<i32>
    }
    abele.return %last#0, %last#1 : tensor<16x64xf32>, tensor<i32>
  }
}

// -----

// A share would number its rows from 0.
// CHECK-LABEL: abele.graph @numbered(
// CHECK-NOT: abele.parallel_call
module attributes {abele.functional} {
  abele.graph @numbered(%h: tensor<16x64xi32>, %w: tensor<64x64xi32>) -> tensor<16x64xi32> {
    %last = abele.loop 100(%h) : (tensor<16x64xi32>) -> tensor<16x64xi32> {
    ^bb0(%rows: tensor<16x64xi32>):
      %product = abele.dot %rows, %w : tensor<16x64xi32>, tensor<64x64xi32> -> tensor<16x64xi32>
      %numbers = abele.iota 0 : tensor<16x64xi32>
      %next = abele.add %product, %numbers : tensor<16x64xi32>
      abele.yield %next : tensor<16x64xi32>
    }
    abele.return %last : tensor<16x64xi32>
  }
}
