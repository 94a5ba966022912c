// RUN: abele-opt %s --split-input-file --abele-functionalise | FileCheck %s

// A write to a slice is an insertion into its source.
abele.variable @w : tensor<4xf32>

// CHECK-LABEL: @through_a_slice()
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[ZEROS:.*]] = abele.constant
// CHECK-NEXT: %[[NEW:.*]] = abele.insert %[[ZEROS]] into %[[W]] [3] by [-2]
// CHECK-NEXT: abele.write @w = %[[NEW]]
abele.graph @through_a_slice() attributes {program = "main"} {
  %w = abele.variable_ref @w : tensor<4xf32>
  %part = abele.slice_view %w [3] by [-2] : tensor<4xf32> -> tensor<2xf32>
  %zeros = abele.constant 0.0 : tensor<2xf32>
  abele.assign %part = %zeros : tensor<2xf32>
  abele.return
}

// -----

// What one branch writes, the other passes on as it was.
abele.variable @w : tensor<f32>
abele.stream h2d @flag : tensor<i1>

abele.graph @negate(%x: tensor<f32>) {
  %0 = abele.neg %x : tensor<f32>
  abele.assign %x = %0 : tensor<f32>
  abele.return
}

abele.graph @nothing() {
  abele.return
}

// CHECK-LABEL: @in_one_branch()
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[FLAG:.*]] = abele.host_load
// CHECK-NEXT: %[[NEW:.*]] = abele.if %[[FLAG]]
// CHECK-NEXT:   %[[NEGATED:.*]] = abele.call pure @negate(%[[W]])
// CHECK-NEXT:   abele.yield %[[NEGATED]]
// CHECK-NEXT: else
// CHECK-NEXT:   abele.call pure @nothing()
// CHECK-NEXT:   abele.yield %[[W]]
// CHECK:      abele.write @w = %[[NEW]]
abele.graph @in_one_branch() attributes {program = "main"} {
  %w = abele.variable_ref @w : tensor<f32>
  %flag = abele.host_load @flag : tensor<i1>
  abele.conditional %flag then @negate(%w) else @nothing() {
    then_outputs = array<i64>, then_by_reference = array<i64: 0>,
    else_outputs = array<i64>, else_by_reference = array<i64>
  } : (tensor<i1>, tensor<f32>) -> ()
  abele.return
}

// -----

// A loop that writes only a slice carries only that slice.
abele.variable @w : tensor<100xf32>
abele.stream h2d @flag : tensor<i1>

abele.graph @trip(%go_on: tensor<i1>, %x: tensor<2xf32>) -> tensor<i1> {
  %0 = abele.neg %x : tensor<2xf32>
  abele.assign %x = %0 : tensor<2xf32>
  %1 = abele.host_load @flag : tensor<i1>
  abele.return %1 : tensor<i1>
}

// CHECK-LABEL: @in_a_while()
// CHECK-NEXT: %[[W:.*]] = abele.read @w
// CHECK-NEXT: %[[TRUE:.*]] = abele.constant true
// CHECK-NEXT: %[[PART:.*]] = abele.slice %[[W]] [7] by [1]
// CHECK-NEXT: %[[LOOP:.*]]:2 = abele.loop 0(%[[TRUE]], %[[PART]]) {guarded}
// CHECK:      %[[NEW:.*]] = abele.insert %[[LOOP]]#1 into %[[W]] [7] by [1]
// CHECK-NEXT: abele.write @w = %[[NEW]]
abele.graph @in_a_while() attributes {program = "main"} {
  %w = abele.variable_ref @w : tensor<100xf32>
  %true = abele.constant true : tensor<i1>
  %part = abele.slice_view %w [7] by [1] : tensor<100xf32> -> tensor<2xf32>
  %0 = abele.while @trip(%true, %part) carried [0] by_reference [1]
      : (tensor<i1>, tensor<2xf32>) -> tensor<i1>
  abele.return
}
