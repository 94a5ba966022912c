// RUN: abele-opt %s --abele-simplify | FileCheck %s

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.stream d2h @out : !t

// CHECK-LABEL: @no_trips
// CHECK-NEXT: return %arg0
abele.graph @no_trips(%x: !t) -> !t {
  %0 = abele.loop 0 (%x) : (!t) -> !t {
  ^bb0(%a: !t):
    abele.host_store @out, %a : !t
    %1 = abele.exp %a : !t
    abele.yield %1 : !t
  }
  abele.return %0 : !t
}

// CHECK-LABEL: @one_trip
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %arg1
// CHECK-NEXT: return %[[EXP]], %arg0
abele.graph @one_trip(%x: !t, %y: !t) -> (!t, !t) {
  %0:2 = abele.loop 1 (%x, %y) : (!t, !t) -> (!t, !t) {
  ^bb0(%a: !t, %b: !t):
    %1 = abele.exp %b : !t
    abele.yield %1, %a : !t, !t
  }
  abele.return %0#0, %0#1 : !t, !t
}

// CHECK-LABEL: @invariants
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %arg1
// CHECK-NEXT: %[[LOOP:.*]] = abele.loop 5{{ *}}(%arg0)
// CHECK: abele.mul %{{.*}}, %[[EXP]]
// CHECK-NEXT: abele.host_store @out, %arg1
// CHECK: return %[[LOOP]], %arg1
abele.graph @invariants(%x: !t, %y: !t) -> (!t, !t) {
  %0:2 = abele.loop 5 (%x, %y) : (!t, !t) -> (!t, !t) {
  ^bb0(%a: !t, %b: !t):
    %1 = abele.exp %b : !t
    %2 = abele.mul %a, %1 : !t
    abele.host_store @out, %b : !t
    abele.yield %2, %b : !t, !t
  }
  abele.return %0#0, %0#1 : !t, !t
}

// CHECK-LABEL: @broadcast_stays_with_its_user
// CHECK-NEXT: abele.loop
// CHECK: abele.broadcast
abele.graph @broadcast_stays_with_its_user(%x: !t, %s: tensor<f32>) -> !t {
  %0 = abele.loop 5 (%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %1 = abele.broadcast %s [] : tensor<f32> -> !t
    %2 = abele.mul %a, %1 : !t
    abele.yield %2 : !t
  }
  abele.return %0 : !t
}

// The store needs %b a trip later, by way of %a. Only %c itself needs %c.
// CHECK-LABEL: @needless_value
// CHECK-NEXT: abele.loop 5{{ *}}(%arg0, %arg1) :
// CHECK-NOT: abele.log
// CHECK: abele.exp
// CHECK-NOT: abele.log
// CHECK: return
abele.graph @needless_value(%x: !t, %y: !t, %z: !t) {
  %0:3 = abele.loop 5 (%x, %z, %y) : (!t, !t, !t) -> (!t, !t, !t) {
  ^bb0(%a: !t, %c: !t, %b: !t):
    abele.host_store @out, %a : !t
    %1 = abele.log %c : !t
    %2 = abele.exp %b : !t
    abele.yield %b, %1, %2 : !t, !t, !t
  }
  abele.return
}

}
