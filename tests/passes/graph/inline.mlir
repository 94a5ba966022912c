// RUN: abele-opt %s --abele-inline --split-input-file | FileCheck %s

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !t
abele.stream d2h @out : !t

// CHECK-NOT: abele.graph
abele.graph @small(%x: !t) -> (!t, !t) {
  %0 = abele.exp %x : !t
  abele.return %0, %x : !t, !t
}

abele.graph @unreached(%x: !t) {
  %0:2 = abele.call @small(%x) : (!t) -> (!t, !t)
  abele.return
}

// CHECK: abele.graph @main
// CHECK-NEXT: %[[X:.*]] = abele.host_load
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %[[X]]
// CHECK-NEXT: abele.loop 3{{ *}}(%[[EXP]])
// CHECK-NEXT: ^bb0(%[[A:.*]]: tensor
// CHECK-NEXT: abele.exp %[[A]]
// CHECK: abele.host_store @out, %[[X]]
abele.graph @main() attributes {program = "main"} {
  %x = abele.host_load @in : !t
  %0:2 = abele.call @small(%x) : (!t) -> (!t, !t)
  %1 = abele.loop 3 (%0#0) : (!t) -> !t {
  ^bb0(%a: !t):
    %2:2 = abele.call @small(%a) : (!t) -> (!t, !t)
    abele.yield %2#0 : !t
  }
  abele.host_store @out, %0#1 : !t
  abele.return
}

}

// -----

// Each level makes four calls. The one that outgrows the limit stays, unless it is called once.

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !t

// CHECK-NOT: abele.graph @ops{{4|16}}
abele.graph @ops4(%x: !t) -> !t {
  %0 = abele.exp %x : !t
  %1 = abele.exp %0 : !t
  %2 = abele.exp %1 : !t
  %3 = abele.exp %2 : !t
  abele.return %3 : !t
}

abele.graph @ops16(%x: !t) -> !t {
  %0 = abele.call @ops4(%x) : (!t) -> !t
  %1 = abele.call @ops4(%0) : (!t) -> !t
  %2 = abele.call @ops4(%1) : (!t) -> !t
  %3 = abele.call @ops4(%2) : (!t) -> !t
  abele.return %3 : !t
}

// CHECK: abele.graph @ops64
// CHECK-COUNT-64: abele.exp
// CHECK-NEXT: return
abele.graph @ops64(%x: !t) -> !t {
  %0 = abele.call @ops16(%x) : (!t) -> !t
  %1 = abele.call @ops16(%0) : (!t) -> !t
  %2 = abele.call @ops16(%1) : (!t) -> !t
  %3 = abele.call @ops16(%2) : (!t) -> !t
  abele.return %3 : !t
}

// CHECK-NOT: abele.graph @once
abele.graph @once(%x: !t) -> !t {
  %0 = abele.call @ops16(%x) : (!t) -> !t
  %1 = abele.call @ops16(%0) : (!t) -> !t
  %2 = abele.call @ops16(%1) : (!t) -> !t
  %3 = abele.call @ops64(%2) : (!t) -> !t
  abele.return %3 : !t
}

// CHECK: abele.graph @main
// CHECK-COUNT-48: abele.exp
// CHECK-COUNT-2: abele.call @ops64
// CHECK-NEXT: return
abele.graph @main() attributes {program = "main"} {
  %x = abele.host_load @in : !t
  %0 = abele.call @once(%x) : (!t) -> !t
  %1 = abele.call @ops64(%0) : (!t) -> !t
  abele.return
}

}
