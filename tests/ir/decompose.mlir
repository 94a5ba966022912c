// The interpreter's tests check the values. These cases fix the structure that fusion relies on.
// RUN: abele-opt %s --abele-decompose | FileCheck %s
// RUN: abele-opt %s --abele-decompose --abele-simplify | FileCheck %s --check-prefix=SHARED

!matrix = tensor<2x300xf32>

// SHARED-LABEL: @gelu_shares_its_sigmoid
// SHARED: abele.sigmoid
// SHARED-NOT: abele.sigmoid
// SHARED: abele.return
abele.graph @gelu_shares_its_sigmoid(%x: !matrix, %grad: !matrix) -> (!matrix, !matrix) {
  %0 = abele.gelu %x : !matrix
  %1 = abele.gelu_grad %x, %grad : !matrix
  abele.return %0, %1 : !matrix, !matrix
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: %[[PEAK:.*]] = abele.reduce max %arg0 [0]
// CHECK-NEXT: %[[PEAKS:.*]] = abele.broadcast %[[PEAK]] [1]
// CHECK-NEXT: %[[SHIFTED:.*]] = abele.sub %arg0, %[[PEAKS]]
// CHECK-NEXT: %[[WEIGHTS:.*]] = abele.exp %[[SHIFTED]]
// CHECK-NEXT: %[[TOTAL:.*]] = abele.reduce sum %[[WEIGHTS]] [0]
// CHECK-NEXT: %[[TOTALS:.*]] = abele.broadcast %[[TOTAL]] [1]
// CHECK-NEXT: %[[RESULT:.*]] = abele.div %[[WEIGHTS]], %[[TOTALS]]
// CHECK-NEXT: abele.return %[[RESULT]]
abele.graph @softmax(%x: !matrix) -> !matrix {
  %0 = abele.softmax %x {axis = 0} : !matrix
  abele.return %0 : !matrix
}

// Class 256 must not match label 0, and without smoothing nothing is multiplied.
// CHECK-LABEL: @narrow_labels
// CHECK: abele.convert %arg1 : tensor<2xui8> -> tensor<2xi32>
// CHECK: abele.iota 1 : tensor<2x300xi32>
// CHECK-NOT: abele.mul
// CHECK: abele.return
abele.graph @narrow_labels(%x: !matrix, %labels: tensor<2xui8>) -> tensor<2xf32> {
  %0:3 = abele.cross_entropy %x, %labels {smoothing = 0.0} : !matrix, tensor<2xui8>
  abele.return %0#0 : tensor<2xf32>
}

// SHARED-LABEL: @cross_entropy_shares_its_exp
// SHARED-NOT: abele.convert {{.*}}xi32> ->
// SHARED: abele.exp
// SHARED-NOT: abele.exp
// SHARED: abele.return
abele.graph @cross_entropy_shares_its_exp(%x: !matrix, %labels: tensor<2xi32>) -> !matrix {
  %loss, %peak, %total = abele.cross_entropy %x, %labels {smoothing = 0.0} : !matrix, tensor<2xi32>
  %0 = abele.cross_entropy_grad %x, %labels, %peak, %total, %loss {smoothing = 0.0}
      : !matrix, tensor<2xi32>, tensor<2xf32>
  abele.return %0 : !matrix
}
