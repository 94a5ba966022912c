// RUN: abele-opt %s --abele-prepare-matmuls --abele-fuse | FileCheck %s
// RUN: abele-opt %s --abele-prepare-matmuls --abele-fuse --abele-emit-kernels=target=armv8-a \
// RUN:   | FileCheck %s --check-prefix=NEON

!x = tensor<40x256xf32>
!row = tensor<1x256xf32>
!w = tensor<256x256xf32>
!narrow = tensor<256x256xbf16>

// The matmul takes the narrow weights, even though a wide copy exists.
// CHECK-LABEL: @narrow
// CHECK:       abele.fusion contraction(%arg0, %arg1)
// NEON-LABEL:  llvm.func @abele_{{[0-9]}}_contraction_40x256
// NEON:        llvm.load {{.*}} -> vector<{{[0-9]+}}xi16>
abele.graph @narrow(%x: !x, %w: !narrow) -> (!x, !w) {
  %0 = abele.convert %w : !narrow -> !w
  %1 = abele.dot %x, %0 : !x, !w -> !x
  abele.return %1, %0 : !x, !w
}

// CHECK-LABEL: @along_the_rows
// CHECK-NEXT:  abele.fusion row(%arg{{[01]}}, %arg{{[01]}})
// CHECK-NOT:   abele.fusion
abele.graph @along_the_rows(%x: !row, %w: !narrow) -> !row {
  %0 = abele.convert %w : !narrow -> !w
  %1 = abele.dot %x, %0 transposed : !row, !w -> !row
  abele.return %1 : !row
}

// CHECK-LABEL: @across_the_rows
// CHECK-NEXT:  abele.fusion contraction
abele.graph @across_the_rows(%x: !row, %w: !w) -> !row {
  %0 = abele.dot %x, %w : !row, !w -> !row
  abele.return %0 : !row
}
