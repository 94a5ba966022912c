// RUN: abele-opt %s --abele-fuse --abele-emit-kernels=target=x86-64-v3 | FileCheck %s -DLANES=8 -DTAIL=3
// RUN: abele-opt %s --abele-fuse --abele-emit-kernels=target=x86-64-v4 | FileCheck %s -DLANES=16 -DTAIL=11
// RUN: abele-opt %s --abele-fuse --abele-emit-kernels=target=armv8-a | FileCheck %s -DLANES=4 -DTAIL=3

// The vector's width comes from the target, and the tail is a constant.
// CHECK-LABEL: llvm.func @abele_0_map_1x43
// CHECK:       scf.for
// CHECK:       arith.negf {{.*}} : vector<[[LANES]]xf32>
// CHECK:       arith.negf {{.*}} : vector<[[TAIL]]xf32>
abele.graph @map(%x: tensor<43xf32>) -> tensor<43xf32> {
  %0 = abele.neg %x : tensor<43xf32>
  abele.return %0 : tensor<43xf32>
}

// The same structure makes no second kernel.
abele.graph @twin(%x: tensor<43xf32>) -> tensor<43xf32> {
  %0 = abele.neg %x : tensor<43xf32>
  abele.return %0 : tensor<43xf32>
}

// A dear value that a later sweep needs is kept, not computed again.
// CHECK-LABEL: llvm.func @abele_1_row_2x32
// CHECK:       math.sqrt {{.*}} : vector<[[LANES]]xf32>
// CHECK-NOT:   math.sqrt
// CHECK:       arith.divf
abele.graph @row(%x: tensor<2x32xf32>) -> tensor<2x32xf32> {
  %0 = abele.sqrt %x : tensor<2x32xf32>
  %1 = abele.reduce sum %0 [1] : tensor<2x32xf32> -> tensor<2xf32>
  %2 = abele.broadcast %1 [0] : tensor<2xf32> -> tensor<2x32xf32>
  %3 = abele.div %0, %2 : tensor<2x32xf32>
  abele.return %3 : tensor<2x32xf32>
}

// CHECK-LABEL:   llvm.func @abele_2_contraction_48x64
// CHECK:         scf.for {{.*}} iter_args
// CHECK-COUNT-8: fma {{.*}} : vector<[[LANES]]xf32>
abele.graph @contraction(%a: tensor<48x20xf32>, %b: tensor<20x64xf32>) -> tensor<48x64xf32> {
  %0 = abele.dot %a, %b : tensor<48x20xf32>, tensor<20x64xf32> -> tensor<48x64xf32>
  abele.return %0 : tensor<48x64xf32>
}
