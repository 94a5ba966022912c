// RUN: abele-opt %s --split-input-file --abele-functionalise | FileCheck %s

// Reads see the value of their moment, and only a written variable is written, once.
abele.variable @w : tensor<f32>
abele.variable @rate : tensor<f32>
abele.stream d2h @out : tensor<f32>

// CHECK: module attributes {abele.functional}
// CHECK-NOT: @unreached
abele.graph @unreached() {
  abele.return
}

// CHECK-LABEL: @in_order() attributes {program = "main"}
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[RATE:.*]] = abele.read @rate
// CHECK-NEXT: %[[OLD:.*]] = abele.copy %[[W]]
// CHECK-NEXT: %[[FIRST:.*]] = abele.add %[[W]], %[[RATE]]
// CHECK-NEXT: abele.host_store @out, %[[FIRST]]
// CHECK-NEXT: %[[SECOND:.*]] = abele.mul %[[FIRST]], %[[OLD]]
// CHECK-NEXT: abele.write @w = %[[SECOND]]
// CHECK-NEXT: abele.return
abele.graph @in_order() attributes {program = "main"} {
  %w = abele.variable_ref @w : tensor<f32>
  %rate = abele.variable_ref @rate : tensor<f32>
  %old = abele.copy %w : tensor<f32>
  %0 = abele.add %w, %rate : tensor<f32>
  abele.assign %w = %0 : tensor<f32>
  abele.host_store @out, %w : tensor<f32>
  %1 = abele.mul %w, %old : tensor<f32>
  abele.assign %w = %1 : tensor<f32>
  abele.return
}

// -----

// A write through a view reaches its siblings and its storage. Views are derived once per write.
abele.variable @w : tensor<2x3x4xf32>
abele.stream d2h @out : tensor<24xf32>

// CHECK-LABEL: @views
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[OLD:.*]] = abele.reshape %[[W]] {{.*}} -> tensor<24xf32>
// CHECK-NEXT: abele.host_store @out, %[[OLD]]
// CHECK-NEXT: %[[TURNED:.*]] = abele.transpose %[[W]] [1, 2, 0]
// CHECK-NEXT: %[[MATRIX:.*]] = abele.reshape %[[TURNED]] {{.*}} -> tensor<12x2xf32>
// CHECK-NEXT: %[[NEG:.*]] = abele.neg %[[MATRIX]]
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %[[NEG]]
// CHECK-NEXT: %[[BACK:.*]] = abele.reshape %[[EXP]] {{.*}} -> tensor<3x4x2xf32>
// CHECK-NEXT: %[[NEW:.*]] = abele.transpose %[[BACK]] [2, 0, 1]
// CHECK-NEXT: %[[FLAT:.*]] = abele.reshape %[[NEW]]
// CHECK-NEXT: abele.host_store @out, %[[FLAT]]
// CHECK-NEXT: abele.host_store @out, %[[FLAT]]
// CHECK-NEXT: abele.write @w = %[[NEW]]
abele.graph @views() attributes {program = "main"} {
  %w = abele.variable_ref @w : tensor<2x3x4xf32>
  %flat = abele.view %w : tensor<2x3x4xf32> -> tensor<24xf32>
  %turned = abele.view %w transposed [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %matrix = abele.view %turned : tensor<3x4x2xf32> -> tensor<12x2xf32>
  abele.host_store @out, %flat : tensor<24xf32>
  %0 = abele.neg %matrix : tensor<12x2xf32>
  abele.assign %matrix = %0 : tensor<12x2xf32>
  %1 = abele.exp %matrix : tensor<12x2xf32>
  abele.assign %matrix = %1 : tensor<12x2xf32>
  abele.host_store @out, %flat : tensor<24xf32>
  abele.host_store @out, %flat : tensor<24xf32>
  abele.return
}

// -----

!t = tensor<f32>
abele.variable @w : !t
abele.stream d2h @out : !t

// CHECK-LABEL: @add_to
// CHECK-SAME: -> (tensor<f32>, tensor<f32> {abele.updates = 1 : i64})
// CHECK-NEXT: %[[SUM:.*]] = abele.add %arg1, %arg0
// CHECK-NEXT: abele.return %arg0, %[[SUM]]
abele.graph @add_to(%x: !t, %total: !t) -> !t {
  %0 = abele.add %total, %x : !t
  abele.assign %total = %0 : !t
  abele.return %x : !t
}

// A write by a callee counts as the caller's.
// CHECK-LABEL: @passes_on
// CHECK-SAME: -> (tensor<f32> {abele.updates = 0 : i64})
// CHECK-NEXT: %[[CALL:.*]]:2 = abele.call pure @add_to(%arg0, %arg0)
// CHECK-NEXT: abele.host_store @out, %[[CALL]]#1
// CHECK-NEXT: abele.return %[[CALL]]#1
abele.graph @passes_on(%x: !t) {
  abele.call @add_to(%x, %x) by_reference [1, 0] : (!t, !t) -> ()
  abele.host_store @out, %x : !t
  abele.return
}

// CHECK-LABEL: @calls
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: abele.call @passes_on(%[[W]])
// CHECK-NEXT: %[[NEW:.*]] = abele.call @passes_on(%[[W]])
// CHECK-NEXT: abele.write @w = %[[NEW]]
abele.graph @calls() attributes {program = "calls"} {
  %w = abele.variable_ref @w : !t
  abele.call @passes_on(%w) : (!t) -> ()
  abele.call @passes_on(%w) by_reference [0] : (!t) -> ()
  abele.return
}

// CHECK-LABEL: @accumulates
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[ONE:.*]] = abele.constant
// CHECK-NEXT: %[[LOOP:.*]]:2 = abele.loop 3(%[[ONE]], %[[W]])
// CHECK-NEXT: ^bb0(%[[X:.*]]: tensor<f32>, %[[TOTAL:.*]]: tensor<f32>)
// CHECK-NEXT:   %[[TRIP:.*]]:2 = abele.call pure @add_to(%[[X]], %[[TOTAL]])
// CHECK-NEXT:   abele.yield %[[TRIP]]#0, %[[TRIP]]#1
// CHECK-NEXT: }
// CHECK-NEXT: abele.host_store @out, %[[LOOP]]#0
// CHECK-NEXT: abele.write @w = %[[LOOP]]#1
abele.graph @accumulates() attributes {program = "accumulates"} {
  %w = abele.variable_ref @w : !t
  %one = abele.constant 1.0 : !t
  %0 = abele.repeat 3 @add_to(%one, %w) carried [0] by_reference [1] : (!t, !t) -> !t
  abele.host_store @out, %0 : !t
  abele.return
}

// An input by value is passed afresh, so it sees what earlier trips wrote to its storage.
// CHECK-LABEL: @aliased
// CHECK:      abele.loop 3
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: tensor<f32>)
// CHECK-NEXT:   %[[TRIP:.*]]:2 = abele.call pure @add_to(%[[TOTAL]], %[[TOTAL]])
// CHECK-NEXT:   abele.yield %[[TRIP]]#1
abele.graph @aliased() attributes {program = "aliased"} {
  %w = abele.variable_ref @w : !t
  abele.repeat 3 @add_to(%w, %w) carried [] by_reference [1] : (!t, !t) -> ()
  abele.return
}

// CHECK-LABEL: @writes_nothing
// CHECK: abele.loop 3()
// CHECK: abele.loop 0()
// CHECK-NOT: abele.write
abele.graph @writes_nothing() attributes {program = "writes_nothing"} {
  %w = abele.variable_ref @w : !t
  abele.repeat 3 @add_to(%w, %w) carried [] by_reference [0] : (!t, !t) -> ()
  abele.repeat 0 @add_to(%w, %w) carried [] by_reference [1] : (!t, !t) -> ()
  abele.return
}
