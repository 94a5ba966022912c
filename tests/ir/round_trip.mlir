// Every op prints as it was written, also after a trip through the generic syntax.
// RUN: abele-opt %s --split-input-file | FileCheck %s
// RUN: abele-opt %s --split-input-file --mlir-print-op-generic \
// RUN:   | abele-opt --split-input-file | abele-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @constants
abele.graph @constants() {
  // CHECK-NEXT: abele.constant 1.500000e+00 : tensor<8xf32>
  %0 = abele.constant 1.5 : tensor<8xf32>
  // CHECK-NEXT: abele.constant -2.000000e+00 : tensor<f32>
  %1 = abele.constant -2 : tensor<f32>
  // CHECK-NEXT: abele.constant -0.000000e+00 : tensor<f32>
  %2 = abele.constant -0.0 : tensor<f32>
  // CHECK-NEXT: abele.constant 0.142857149 : tensor<f32>
  %3 = abele.constant 0x3E124925 : tensor<f32>
  // CHECK-NEXT: abele.constant 1.401300e-45 : tensor<f32>
  %4 = abele.constant 0x00000001 : tensor<f32>
  // CHECK-NEXT: abele.constant 0xFF800000 : tensor<f32>
  %5 = abele.constant 0xFF800000 : tensor<f32>
  // CHECK-NEXT: abele.constant 0x7FC00123 : tensor<f32>
  %6 = abele.constant 0x7FC00123 : tensor<f32>
  // CHECK-NEXT: abele.constant true : tensor<0xi1>
  %7 = abele.constant true : tensor<0xi1>
  // CHECK-NEXT: abele.constant -9223372036854775808 : tensor<i64>
  %8 = abele.constant -9223372036854775808 : tensor<i64>
  // CHECK-NEXT: abele.constant 18446744073709551615 : tensor<ui64>
  %9 = abele.constant 18446744073709551615 : tensor<ui64>
  // CHECK-NEXT: abele.constant 255 {abele.note} : tensor<ui8>
  %10 = abele.constant 255 {abele.note} : tensor<ui8>
  abele.return
}

// CHECK-LABEL: @elementwise(%arg0: tensor<4xf32>) -> tensor<4xi32>
abele.graph @elementwise(%x: tensor<4xf32>) -> tensor<4xi32> {
  // CHECK-NEXT: %0 = abele.exp %arg0 : tensor<4xf32>
  %0 = abele.exp %x : tensor<4xf32>
  // CHECK-NEXT: %1 = abele.add %0, %arg0 : tensor<4xf32>
  %1 = abele.add %0, %x : tensor<4xf32>
  // CHECK-NEXT: %2 = abele.compare lt %0, %1 : tensor<4xf32>
  %2 = abele.compare lt %0, %1 : tensor<4xf32>
  // CHECK-NEXT: %3 = abele.select %2, %0, %1 : tensor<4xf32>
  %3 = abele.select %2, %0, %1 : tensor<4xf32>
  // CHECK-NEXT: %4 = abele.convert %3 : tensor<4xf32> -> tensor<4xi32>
  %4 = abele.convert %3 : tensor<4xf32> -> tensor<4xi32>
  // CHECK-NEXT: %5 = abele.check_index "gather: index" %4 below 10 : tensor<4xi32>
  %5 = abele.check_index "gather: index" %4 below 10 : tensor<4xi32>
  // CHECK-NEXT: abele.return %5 : tensor<4xi32>
  abele.return %5 : tensor<4xi32>
}

// CHECK-LABEL: @tensors
abele.graph @tensors(%x: tensor<2x3xf32>) {
  // CHECK-NEXT: %0 = abele.iota 0 : tensor<2xi32>
  %0 = abele.iota 0 : tensor<2xi32>
  // CHECK-NEXT: %1 = abele.reshape %arg0 : tensor<2x3xf32> -> tensor<6xf32>
  %1 = abele.reshape %x : tensor<2x3xf32> -> tensor<6xf32>
  // CHECK-NEXT: %2 = abele.transpose %arg0 [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %2 = abele.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  // CHECK-NEXT: %3 = abele.broadcast %arg0 [0, 2] : tensor<2x3xf32> -> tensor<2x5x3xf32>
  %3 = abele.broadcast %x [0, 2] : tensor<2x3xf32> -> tensor<2x5x3xf32>
  // CHECK-NEXT: %4 = abele.reduce max %3 [0, 2] : tensor<2x5x3xf32> -> tensor<5xf32>
  %4 = abele.reduce max %3 [0, 2] : tensor<2x5x3xf32> -> tensor<5xf32>
  // CHECK-NEXT: %5 = abele.dot %arg0 transposed, %arg0 : {{.*}} -> tensor<3x3xf32>
  %5 = abele.dot %x transposed, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<3x3xf32>
  // CHECK-NEXT: %6 = abele.partial_reduce sum %1 by 4 : tensor<6xf32> -> tensor<2xf32>
  %6 = abele.partial_reduce sum %1 by 4 : tensor<6xf32> -> tensor<2xf32>
  // CHECK-NEXT: %7 = abele.softmax %arg0 {axis = 1 : i64} : tensor<2x3xf32>
  %7 = abele.softmax %x {axis = 1} : tensor<2x3xf32>
  // CHECK-NEXT: %loss, %peak, %total = abele.cross_entropy %arg0, %0 {smoothing = 2.500000e-01
  %loss, %peak, %total = abele.cross_entropy %x, %0 {smoothing = 0.25}
      : tensor<2x3xf32>, tensor<2xi32>
  // CHECK-NEXT: abele.cross_entropy_grad %arg0, %0, %peak, %total, %loss
  %8 = abele.cross_entropy_grad %x, %0, %peak, %total, %loss {smoothing = 0.25}
      : tensor<2x3xf32>, tensor<2xi32>, tensor<2xf32>
  abele.return
}

// -----

// CHECK-LABEL: abele.variable @"a weight" : tensor<4xf32>
abele.variable @"a weight" : tensor<4xf32>
// CHECK-NEXT: abele.variable constant @table : tensor<4xf32>
abele.variable constant @table : tensor<4xf32>
// CHECK-NEXT: abele.stream h2d @in : tensor<4xf32>
abele.stream h2d @in : tensor<4xf32>
// CHECK-NEXT: abele.stream d2h @out : tensor<4xf32>
abele.stream d2h @out : tensor<4xf32>

abele.graph @same(%x: tensor<4xf32>) -> tensor<4xf32> {
  abele.return %x : tensor<4xf32>
}

// CHECK-LABEL: abele.graph @as_built() attributes {program = "main"}
abele.graph @as_built() attributes {program = "main"} {
  // CHECK-NEXT: %0 = abele.variable_ref @"a weight" : tensor<4xf32>
  %0 = abele.variable_ref @"a weight" : tensor<4xf32>
  // CHECK-NEXT: %1 = abele.read @table : tensor<4xf32>
  %1 = abele.read @table : tensor<4xf32>
  // CHECK-NEXT: %2 = abele.view %0 : tensor<4xf32> -> tensor<2x2xf32>
  %2 = abele.view %0 : tensor<4xf32> -> tensor<2x2xf32>
  // CHECK-NEXT: %3 = abele.view %2 transposed [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %3 = abele.view %2 transposed [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  // CHECK-NEXT: abele.assign %2 = %3 : tensor<2x2xf32>
  abele.assign %2 = %3 : tensor<2x2xf32>
  // CHECK-NEXT: %4 = abele.host_load @in : tensor<4xf32>
  %4 = abele.host_load @in : tensor<4xf32>
  // CHECK-NEXT: %5 = abele.call @same(%4) by_reference [0] : (tensor<4xf32>) -> tensor<4xf32>
  %5 = abele.call @same(%4) by_reference [0] : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: abele.call @same(%4) : (tensor<4xf32>) -> ()
  abele.call @same(%4) : (tensor<4xf32>) -> ()
  // CHECK-NEXT: %6 = abele.repeat 3 @same(%5) carried [0] : (tensor<4xf32>) -> tensor<4xf32>
  %6 = abele.repeat 3 @same(%5) carried [0] : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: abele.host_store @out, %6 : tensor<4xf32>
  abele.host_store @out, %6 : tensor<4xf32>
  abele.return
}

// -----

// CHECK-LABEL: module attributes {abele.functional}
module attributes {abele.functional} {
  abele.variable @w : tensor<f32>

  // CHECK: abele.graph @step(%arg0: tensor<f32>) -> (tensor<f32> {abele.updates = 0 : i64})
  abele.graph @step(%x: tensor<f32>) -> (tensor<f32> {abele.updates = 0}) {
    // CHECK-NEXT: abele.fusion map(%arg0) {abele.buffers = [#abele.buffer<frame 64>]}
    %0 = abele.fusion map(%x) {abele.buffers = [#abele.buffer<frame 64>]}
        : (tensor<f32>) -> tensor<f32> {
    ^bb0(%y: tensor<f32>):
      // CHECK: abele.yield %arg1 : tensor<f32>
      abele.yield %y : tensor<f32>
    }
    abele.return %0 : tensor<f32>
  }

  abele.graph @main() attributes {program = "main"} {
    // CHECK: %0 = abele.read @w : tensor<f32>
    %0 = abele.read @w : tensor<f32>
    // CHECK-NEXT: %1 = abele.loop 5(%0) : (tensor<f32>) -> tensor<f32>
    %1 = abele.loop 5(%0) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%x: tensor<f32>):
      // CHECK: abele.call pure @step(%arg0) : (tensor<f32>) -> tensor<f32>
      %2 = abele.call pure @step(%x) : (tensor<f32>) -> tensor<f32>
      abele.yield %2 : tensor<f32>
    }
    // CHECK: abele.write @w = %1 : tensor<f32>
    abele.write @w = %1 : tensor<f32>
    abele.return
  }
}
