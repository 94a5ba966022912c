// RUN: abele-opt %s --abele-merge-graphs | FileCheck %s

!t = tensor<4xf32>
#line = loc("model.py":1:0)

module attributes {abele.functional} {

abele.stream h2d @in : !t
abele.variable constant @one : !t
abele.variable constant @other : !t

// CHECK: abele.graph @inner(
abele.graph @inner(%x: !t, %y: !t) -> !t {
  %0 = abele.sub %x, %y : !t loc(#line)
  abele.return %0 : !t
}

// CHECK-NOT: @inner_twin
abele.graph @inner_twin(%x: !t, %y: !t) -> !t {
  %0 = abele.sub %x, %y : !t loc(#line)
  abele.return %0 : !t
}

// CHECK: abele.graph @swapped(
abele.graph @swapped(%x: !t, %y: !t) -> !t {
  %0 = abele.sub %y, %x : !t loc(#line)
  abele.return %0 : !t
}

// CHECK: abele.graph @elsewhere(
abele.graph @elsewhere(%x: !t, %y: !t) -> !t {
  %0 = abele.sub %x, %y : !t loc("model.py":2:0)
  abele.return %0 : !t
}

// CHECK: abele.graph @loaded(
abele.graph @loaded(%x: !t, %y: !t) -> !t attributes {abele.out_of_line} {
  %0 = abele.sub %x, %y : !t loc(#line)
  abele.return %0 : !t
}

// CHECK: abele.graph @outer(
abele.graph @outer(%x: !t) -> !t {
  %0 = abele.call pure @inner(%x, %x) : (!t, !t) -> !t loc(#line)
  abele.return %0 : !t
}

// CHECK-NOT: @outer_twin
abele.graph @outer_twin(%x: !t) -> !t {
  %0 = abele.call pure @inner_twin(%x, %x) : (!t, !t) -> !t loc(#line)
  abele.return %0 : !t
}

// CHECK: abele.graph @table(%[[TABLE:.*]]: tensor<4xf32>)
// CHECK-NEXT: abele.return %[[TABLE]]
abele.graph @table() -> !t {
  %0 = abele.read @one : !t loc(#line)
  abele.return %0 : !t
}

// CHECK-NOT: @other_table
abele.graph @other_table() -> !t {
  %0 = abele.read @other : !t loc(#line)
  abele.return %0 : !t
}

// CHECK-LABEL: @main
// CHECK-COUNT-2: abele.call pure @outer(
// CHECK-NEXT: abele.call pure @swapped(
// CHECK-NEXT: abele.call pure @elsewhere(
// CHECK-NEXT: abele.call pure @loaded(
// CHECK-NEXT: %[[ONE:.*]] = abele.read @one
// CHECK-NEXT: abele.call pure @table(%[[ONE]])
// CHECK-NEXT: %[[OTHER:.*]] = abele.read @other
// CHECK-NEXT: abele.call pure @table(%[[OTHER]])
abele.graph @main() attributes {program = "main"} {
  %x = abele.host_load @in : !t
  %0 = abele.call pure @outer(%x) : (!t) -> !t
  %1 = abele.call pure @outer_twin(%x) : (!t) -> !t
  %2 = abele.call pure @swapped(%x, %x) : (!t, !t) -> !t
  %3 = abele.call pure @elsewhere(%x, %x) : (!t, !t) -> !t
  %4 = abele.call pure @loaded(%x, %x) : (!t, !t) -> !t
  %5 = abele.call pure @table() : () -> !t
  %6 = abele.call pure @other_table() : () -> !t
  abele.return
}

}
