// RUN: abele-opt %s --split-input-file --verify-diagnostics

!q = tensor<1x4x3x8xf32>
!k = tensor<1x5x2x8xf32>
abele.graph @heads(%q: !q, %k: !k) {
  // expected-error @+1 {{the shapes of q, k and v disagree}}
  %0:3 = abele.attention %q, %k, %k scale 1.0 : !q, !k, !k
  abele.return
}

// -----

!q = tensor<1x4x2x8xf32>
!mask = tensor<1x1x2x4xi1>
abele.graph @mask(%q: !q, %mask: !mask) {
  // expected-error @+1 {{a bias or a mask must broadcast to the scores}}
  %0:3 = abele.attention %q, %q, %q mask %mask scale 1.0 : !q, !q, !q, !mask
  abele.return
}

// -----

!q = tensor<1x4x2x8xf32>
abele.graph @statistics(%q: !q) {
  // expected-error @+1 {{its operands are not like the results of attention}}
  %0:4 = abele.attention_grad %q, %q, %q, %q, %q, %q, %q scale 1.0
      : !q, !q, !q, !q, !q, !q, !q
  abele.return
}
