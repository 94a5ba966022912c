// RUN: abele-opt %s --split-input-file --abele-merge-all-reduces | FileCheck %s

!f = tensor<4xf32>
!i = tensor<i32>
!large = tensor<65536xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !f
abele.stream d2h @out : !f

// The user of the first result moves behind the second input.
// CHECK-LABEL: @independent
// CHECK-NEXT: %[[NEG:.*]] = abele.neg %arg0
// CHECK-NEXT: %[[ALL:.*]]:3 = abele.collective all_reduce sum(%arg0, %[[NEG]], %arg1)
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %[[ALL]]#0
// CHECK-NEXT: abele.return %[[EXP]], %[[ALL]]#1, %[[ALL]]#2
abele.graph @independent(%x: !f, %n: !i) -> (!f, !f, !i) {
  %0 = abele.collective all_reduce sum(%x) over [0, 0] : (!f) -> !f
  %1 = abele.exp %0 : !f
  %2 = abele.neg %x : !f
  %3 = abele.collective all_reduce sum(%2) over [0, 0] : (!f) -> !f
  %4 = abele.collective all_reduce sum(%n) over [0, 0] : (!i) -> !i
  abele.return %1, %3, %4 : !f, !f, !i
}

// Each differs from the one before in one way.
// CHECK-LABEL: @apart
// CHECK-NOT: :2 = abele.collective
// CHECK: abele.return
abele.graph @apart(%x: !f, %big: !large) {
  %0 = abele.collective all_reduce sum(%x) over [0, 0] : (!f) -> !f
  %1 = abele.exp %0 : !f
  %needs_it = abele.collective all_reduce sum(%1) over [0, 0] : (!f) -> !f
  %other_reduction = abele.collective all_reduce max(%x) over [0, 0] : (!f) -> !f
  %other_groups = abele.collective all_reduce max(%x) over [0, 1] : (!f) -> !f
  abele.host_store @out, %x : !f
  %after_an_effect = abele.collective all_reduce max(%x) over [0, 1] : (!f) -> !f
  %too_large = abele.collective all_reduce max(%big) over [0, 1] : (!large) -> !large
  abele.return
}

}

// -----

!f = tensor<4xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !f
abele.stream h2d @flag : tensor<i1>

abele.graph @reduces(%x: !f) {
  %0 = abele.collective all_reduce sum(%x) over [0, 0] : (!f) -> !f
  abele.return
}

// The one under the branch may have to meet either of the others.
// CHECK-LABEL: @diverging
// CHECK-COUNT-2: abele.collective all_reduce sum(%0) over
abele.graph @diverging() attributes {program = "main"} {
  %x = abele.host_load @in : !f
  %flag = abele.host_load @flag : tensor<i1>
  abele.if %flag : (tensor<i1>) -> () {
    abele.call @reduces(%x) : (!f) -> ()
    abele.yield
  } else {
    abele.yield
  }
  %0 = abele.collective all_reduce sum(%x) over [0, 0] : (!f) -> !f
  %1 = abele.collective all_reduce sum(%x) over [0, 0] : (!f) -> !f
  abele.return
}

}
