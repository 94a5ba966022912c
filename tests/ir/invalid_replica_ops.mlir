// RUN: abele-opt %s --split-input-file --verify-diagnostics

abele.graph @g() {
  // expected-error @+1 {{must number its groups from 0, in order of appearance}}
  abele.collective barrier() over [1, 0] : () -> ()
  abele.return
}

// -----

abele.graph @g() {
  // expected-error @+1 {{needs groups of one size}}
  abele.collective barrier() over [0, 0, 1] : () -> ()
  abele.return
}

// -----

abele.graph @g(%x: tensor<f32>) {
  // expected-error @+1 {{has a reduction if, and only if, its kind reduces}}
  %0 = abele.collective all_reduce(%x) over [0, 0] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @g(%x: tensor<f32>) {
  // expected-error @+1 {{needs routes that are pairs of members}}
  %0 = abele.collective permute(%x) over [0, 1, 0, 1] routes [0, 2] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @g(%x: tensor<f32>) {
  // expected-error @+1 {{has inputs or results that do not fit its kind}}
  %0 = abele.collective all_gather(%x) over [0, 1, 0, 1] : (tensor<f32>) -> tensor<4xf32>
  abele.return
}

// -----

abele.graph @g(%x: tensor<i1>) {
  // expected-error @+1 {{combines only numbers}}
  %0 = abele.collective permute(%x) over [0, 0] routes [0, 1, 1, 1] : (tensor<i1>) -> tensor<i1>
  abele.return
}

// -----

abele.graph @g(%x: tensor<3xf32>, %k: tensor<i32>) {
  // expected-error @+1 {{must take one of as many rows as a group has members}}
  %0 = abele.own_row %x, %k over [0, 0] : (tensor<3xf32>, tensor<i32>) -> tensor<f32>
  abele.return
}

// -----

abele.variable @near : tensor<2x3xf32>
abele.graph @g(%i: tensor<i64>) {
  // expected-error @+1 {{@near has no remote entries}}
  %0 = abele.remote_load @near[%i] : tensor<i64>, tensor<3xf32>
  abele.return
}

// -----

abele.variable remote @far : tensor<2x3xf32>
abele.graph @g(%i: tensor<i64>, %x: tensor<2xf32>) {
  // expected-error @+1 {{an entry must be}}
  abele.remote_store @far[%i] = %x : tensor<i64>, tensor<2xf32>
  abele.return
}

// -----

abele.variable remote @far : tensor<2x3xf32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@far is remote}}
  %0 = abele.variable_ref @far : tensor<2x3xf32>
  abele.return
}
