// RUN: abele-opt %s --abele-simplify | FileCheck %s

!t = tensor<4xf32>
!b = tensor<i1>
!i = tensor<i32>

module attributes {abele.functional} {

// CHECK-LABEL: @known_condition
// CHECK-NEXT: %[[LOG:.*]] = abele.log %arg0
// CHECK-NEXT: return %[[LOG]]
abele.graph @known_condition(%x: !t) -> !t {
  %no = abele.constant false : !b
  %0 = abele.if %no : (!b) -> !t {
    %1 = abele.exp %x : !t
    abele.yield %1 : !t
  } else {
    %1 = abele.log %x : !t
    abele.yield %1 : !t
  }
  abele.return %0 : !t
}

// CHECK-LABEL: @needless_results
// CHECK-NEXT: %[[IF:.*]] = abele.if %arg0
// CHECK-NEXT: abele.exp
// CHECK-NEXT: abele.yield
// CHECK: return %[[IF]], %arg1
abele.graph @needless_results(%c: !b, %x: !t) -> (!t, !t) {
  %0:3 = abele.if %c : (!b) -> (!t, !t, !t) {
    %1 = abele.log %x : !t
    %2 = abele.exp %x : !t
    abele.yield %1, %2, %x : !t, !t, !t
  } else {
    abele.yield %x, %x, %x : !t, !t, !t
  }
  abele.return %0#1, %0#2 : !t, !t
}

// CHECK-LABEL: @work_stays_in_its_branch
// CHECK: abele.loop
// CHECK: abele.if
// CHECK-NEXT: abele.exp
abele.graph @work_stays_in_its_branch(%c: !b, %x: !t) -> !t {
  %0 = abele.loop 3 (%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %1 = abele.if %c : (!b) -> !t {
      %2 = abele.exp %x : !t
      %3 = abele.add %2, %a : !t
      abele.yield %3 : !t
    } else {
      abele.yield %a : !t
    }
    abele.yield %1 : !t
  }
  abele.return %0 : !t
}

// The guard stays though nothing uses it, and so does the check, since there may be no trip.
// CHECK-LABEL: @guarded
// CHECK-NEXT: abele.neg
// CHECK-NEXT: abele.loop 0{{ *}}(%arg0, %arg1) {guarded}
// CHECK: abele.check_index
abele.graph @guarded(%c: !b, %i: !i, %x: !t) -> !i {
  %0:3 = abele.loop 0 (%c, %i, %x) {guarded} : (!b, !i, !t) -> (!b, !i, !t) {
  ^bb0(%go: !b, %sum: !i, %unused: !t):
    %1 = abele.neg %i : !i
    %2 = "abele.check_index"(%1) <{bound = 4, subject = "index"}> : (!i) -> !i
    %3 = abele.add %sum, %2 : !i
    %4 = abele.not %go : !b
    abele.yield %4, %3, %unused : !b, !i, !t
  }
  abele.return %0#1 : !i
}

// CHECK-LABEL: @false_guard
// CHECK-NEXT: return %arg0
abele.graph @false_guard(%x: !t) -> !t {
  %no = abele.constant false : !b
  %0:2 = abele.loop 0 (%no, %x) {guarded} : (!b, !t) -> (!b, !t) {
  ^bb0(%go: !b, %a: !t):
    %1 = abele.exp %a : !t
    abele.yield %go, %1 : !b, !t
  }
  abele.return %0#1 : !t
}

// CHECK-LABEL: @require_and_print_gradient
// CHECK-NEXT: %[[CHECKED:.*]] = abele.check_index "index" %arg0
// CHECK-NEXT: abele.require %[[CHECKED]]
// CHECK-NEXT: return %arg1
abele.graph @require_and_print_gradient(%i: !i, %x: !t) -> !t {
  %0 = "abele.check_index"(%i) <{bound = 4, subject = "index"}> : (!i) -> !i
  abele.require %0 : !i
  %1 = abele.constant 1 : !i
  abele.require %1 : !i
  %2 = abele.print_gradient "x" %x {style = ""} : !t
  abele.return %2 : !t
}

}
