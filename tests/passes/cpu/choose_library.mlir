// RUN: abele-opt %s --abele-choose-library --abele-fuse | FileCheck %s

!large = tensor<2048x2048xf32>
!thin = tensor<8x2048xf32>

// CHECK-LABEL: @large
// CHECK-NEXT:  abele.dot %arg0, %arg0 {abele.library}
abele.graph @large(%a: !large) -> !large {
  %0 = abele.dot %a, %a : !large, !large -> !large
  abele.return %0 : !large
}

// CHECK-LABEL: @weight_gradient
// CHECK-NEXT:  abele.fusion contraction
abele.graph @weight_gradient(%a: !large) -> !large {
  %0 = abele.dot %a transposed, %a : !large, !large -> !large
  abele.return %0 : !large
}

// CHECK-LABEL: @few_rows
// CHECK-NEXT:  abele.fusion contraction
abele.graph @few_rows(%a: !thin, %b: !large) -> !thin {
  %0 = abele.dot %a, %b : !thin, !large -> !thin
  abele.return %0 : !thin
}
