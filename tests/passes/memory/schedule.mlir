// RUN: abele-opt %s --abele-schedule | FileCheck %s

// The scheduler does not look into kernels, so bare ops stand in for them.

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.variable @v : !t
abele.variable @w : !t
abele.stream h2d @in : !t
abele.stream d2h @out : !t

// CHECK-LABEL: @readers_go_first
// CHECK-NEXT: abele.read
// CHECK-NEXT: abele.reshape
// CHECK-NEXT: abele.log
// CHECK-NEXT: abele.host_load
// CHECK-NEXT: abele.host_store
// CHECK-NEXT: abele.neg
// CHECK-NEXT: abele.tanh
// CHECK-NEXT: abele.write
abele.graph @readers_go_first() attributes {program = "readers_go_first"} {
  %v = abele.read @v : !t
  %new = abele.neg %v : !t
  abele.write @v = %new : !t
  %x = abele.tanh %new : !t
  %square = abele.reshape %v : !t -> tensor<2x2xf32>
  %0 = abele.log %square : tensor<2x2xf32>
  %1 = abele.host_load @in : !t
  abele.host_store @out, %v : !t
  abele.return
}

// The sum needs both values of @v. That must not spoil the update of @w.
// CHECK-LABEL: @impossible_wish
// CHECK: abele.neg
// CHECK-NEXT: abele.add
// CHECK-NEXT: abele.mul
// CHECK-NEXT: abele.exp
abele.graph @impossible_wish() attributes {program = "impossible_wish"} {
  %v = abele.read @v : !t
  %w = abele.read @w : !t
  %new_w = abele.exp %w : !t
  %new_v = abele.neg %v : !t
  %sum = abele.add %v, %new_v : !t
  %product = abele.mul %sum, %w : !t
  abele.write @v = %new_v : !t
  abele.write @w = %new_w : !t
  abele.return
}

// CHECK-LABEL: @loops
// CHECK-NEXT: abele.log
// CHECK-NEXT: abele.loop
// CHECK: abele.loop
// CHECK: abele.host_store
// CHECK: abele.neg
abele.graph @loops(%x: !t) -> (!t, !t) {
  %0 = abele.loop 3 (%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %next = abele.neg %a : !t
    abele.loop 2 () : () -> () {
      abele.host_store @out, %a : !t
      abele.yield
    }
    abele.yield %next : !t
  }
  %1 = abele.log %x : !t
  abele.return %0, %1 : !t, !t
}

// CHECK-LABEL: @callee
// CHECK-NEXT: abele.log
// CHECK-NEXT: abele.neg
abele.graph @callee(%x: !t) -> (!t, !t {abele.updates = 0}) {
  %new = abele.neg %x : !t
  %0 = abele.log %x : !t
  abele.return %0, %new : !t, !t
}

// CHECK-LABEL: @caller
// CHECK-NEXT: abele.exp
// CHECK-NEXT: abele.call
abele.graph @caller(%x: !t) -> (!t, !t) {
  %0:2 = abele.call pure @callee(%x) : (!t) -> (!t, !t)
  %1 = abele.exp %x : !t
  abele.return %0#1, %1 : !t, !t
}

}
