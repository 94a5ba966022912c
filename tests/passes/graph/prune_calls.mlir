// RUN: abele-opt %s --abele-prune-calls --split-input-file | FileCheck %s

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !t
abele.stream d2h @out : !t

// Only a dropped result reads %spare, and nothing reads the old value of %reset.
// CHECK-LABEL: @layer(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>)
// CHECK-SAME: -> (tensor<4xf32>, tensor<4xf32> {abele.updates = 1 : i64})
// CHECK-NEXT: abele.neg %arg0
// CHECK-NEXT: abele.add %arg1, %arg0
// CHECK-NEXT: return
abele.graph @layer(%spare: !t, %x: !t, %reset: !t, %w: !t)
    -> (!t, !t, !t {abele.updates = 2}, !t {abele.updates = 3}) {
  %0 = abele.exp %spare : !t
  %1 = abele.neg %x : !t
  %2 = abele.add %w, %x : !t
  abele.return %0, %x, %1, %2 : !t, !t, !t, !t
}

// CHECK-LABEL: @main
// CHECK-NEXT: %[[X:.*]] = abele.host_load
// CHECK-NEXT: %[[W:.*]] = abele.host_load
// CHECK-NEXT: %[[A:.*]]:2 = abele.call pure @layer(%[[X]], %[[W]])
// CHECK-NEXT: %[[B:.*]]:2 = abele.call pure @layer(%[[X]], %[[A]]#1)
// CHECK-NEXT: abele.host_store @out, %[[B]]#0
abele.graph @main() attributes {program = "main"} {
  %x = abele.host_load @in : !t
  %w = abele.host_load @in : !t
  %a:4 = abele.call pure @layer(%w, %x, %w, %w) : (!t, !t, !t, !t) -> (!t, !t, !t, !t)
  %b:4 = abele.call pure @layer(%w, %a#1, %w, %a#3) : (!t, !t, !t, !t) -> (!t, !t, !t, !t)
  abele.host_store @out, %b#2 : !t
  abele.return
}

}

// -----

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.variable constant @table : !t
abele.variable @v : !t
abele.stream d2h @out : !t

// CHECK-LABEL: @scale(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>)
// CHECK-NEXT: %[[TWO:.*]] = abele.constant 2.0
// CHECK-NEXT: %[[TABLE:.*]] = abele.read @table
// CHECK-NEXT: abele.mul %[[TWO]], %arg0
// CHECK-NEXT: abele.mul %[[TABLE]], %arg1
abele.graph @scale(%same: !t, %differs: !t, %table: !t, %variable: !t) {
  %0 = abele.mul %same, %differs : !t
  %1 = abele.mul %table, %variable : !t
  abele.host_store @out, %0 : !t
  abele.host_store @out, %1 : !t
  abele.return
}

abele.graph @main() attributes {program = "main"} {
  %two = abele.constant 2.0 : !t
  %also_two = abele.constant 2.0 : !t
  %zero = abele.constant 0.0 : !t
  %minus_zero = abele.constant -0.0 : !t
  %table = abele.read @table : !t
  %v = abele.read @v : !t
  abele.call @scale(%two, %zero, %table, %v) : (!t, !t, !t, !t) -> ()
  abele.call @scale(%also_two, %minus_zero, %table, %v) : (!t, !t, !t, !t) -> ()
  abele.return
}

}
