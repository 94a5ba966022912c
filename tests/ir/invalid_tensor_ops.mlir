// One case for each rule of the ops that compute and rearrange tensors.
// RUN: abele-opt %s --split-input-file --verify-diagnostics

abele.graph @constant_too_large() {
  // expected-error @+1 {{the number does not fit 'i8'}}
  %0 = abele.constant 128 : tensor<i8>
  abele.return
}

// -----

abele.graph @constant_negative() {
  // expected-error @+1 {{the number does not fit 'ui8'}}
  %0 = abele.constant -1 : tensor<ui8>
  abele.return
}

// -----

abele.graph @constant_fraction() {
  // expected-error @+1 {{the number does not fit 'i32'}}
  %0 = abele.constant 1.5 : tensor<i32>
  abele.return
}

// -----

abele.graph @constant_too_many_bits() {
  // expected-error @+1 {{the number does not fit 'f32'}}
  %0 = abele.constant 0x1FFFFFFFF : tensor<f32>
  abele.return
}

// -----

abele.graph @constant_of_another_type() {
  // expected-error @+1 {{needs one number of type 'f32'}}
  %0 = "abele.constant"() <{value = 1 : i32}> : () -> tensor<f32>
  abele.return
}

// -----

abele.graph @dynamic_shape(%x: tensor<?xf32>) {
  // expected-error @+1 {{must be statically shaped}}
  %0 = abele.neg %x : tensor<?xf32>
  abele.return
}

// -----

abele.graph @exp_of_integers(%x: tensor<2xi32>) {
  // expected-error @+1 {{32-bit float or 64-bit float values}}
  %0 = abele.exp %x : tensor<2xi32>
  abele.return
}

// -----

abele.graph @convert_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{requires the same shape}}
  %0 = abele.convert %x : tensor<2x3xf32> -> tensor<6xi32>
  abele.return
}

// -----

abele.graph @check_index_bound(%x: tensor<2xi32>) {
  // expected-error @+1 {{whose value is positive}}
  %0 = abele.check_index "index" %x below 0 : tensor<2xi32>
  abele.return
}

// -----

abele.graph @iota_axis() {
  // expected-error @+1 {{axis 1 is outside [0, 1)}}
  %0 = abele.iota 1 : tensor<2xi32>
  abele.return
}

// -----

abele.graph @reshape_count(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot turn 6 elements into 5}}
  %0 = abele.reshape %x : tensor<2x3xf32> -> tensor<5xf32>
  abele.return
}

// -----

abele.graph @view_count(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot turn 6 elements into 5}}
  %0 = abele.view %x : tensor<2x3xf32> -> tensor<5xf32>
  abele.return
}

// -----

abele.graph @view_permutation(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{[0] is no permutation of 2 axes}}
  %0 = abele.view %x transposed [0] : tensor<2x3xf32> -> tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @view_type(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{must have the type 'tensor<3x2xf32>'}}
  %0 = abele.view %x transposed [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @broadcast_order(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axes [1, 0] must rise within [0, 2)}}
  %0 = abele.broadcast %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  abele.return
}

// -----

abele.graph @broadcast_sizes(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axes [0, 1] of the result must have the input's shape}}
  %0 = abele.broadcast %x [0, 1] : tensor<2x3xf32> -> tensor<2x4x3xf32>
  abele.return
}

// -----

abele.graph @softmax_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis 2 is outside [0, 2)}}
  %0 = abele.softmax %x {axis = 2} : tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @softmax_grad_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis -1 is outside [0, 2)}}
  %0 = abele.softmax_grad %x, %x {axis = -1} : tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @log_softmax_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis 2 is outside [0, 2)}}
  %0 = abele.log_softmax %x {axis = 2} : tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @log_softmax_grad_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis 2 is outside [0, 2)}}
  %0 = abele.log_softmax_grad %x, %x {axis = 2} : tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @cross_entropy_labels(%x: tensor<2x3xf32>, %labels: tensor<3xi32>) {
  // expected-error @+1 {{must have the shape of the labels}}
  %0:3 = abele.cross_entropy %x, %labels {smoothing = 0.0} : tensor<2x3xf32>, tensor<3xi32>
  abele.return
}

// -----

abele.graph @cross_entropy_grad_smoothing(%x: tensor<2x3xf32>, %l: tensor<2xi32>, %r: tensor<2xf32>) {
  // expected-error @+1 {{is outside [0, 1]}}
  %0 = abele.cross_entropy_grad %x, %l, %r, %r, %r {smoothing = 1.5}
      : tensor<2x3xf32>, tensor<2xi32>, tensor<2xf32>
  abele.return
}

// -----

abele.graph @transpose_permutation(%x: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{[1, 1] is no permutation of 2 axes}}
  %0 = abele.transpose %x [1, 1] : tensor<2x3xf32> -> tensor<3x3xf32>
  abele.return
}

// -----

abele.graph @reduce_twice(%x: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{axes [1, 1] must rise within [0, 2)}}
  %0 = abele.reduce sum %x [1, 1] : tensor<2x3xf32> -> tensor<2xf32>
  abele.return
}

// -----

abele.graph @reduce_range(%x: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{axes [2] must rise within [0, 2)}}
  %0 = abele.reduce sum %x [2] : tensor<2x3xf32> -> tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @reduce_type(%x: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{are incompatible with return type}}
  %0 = abele.reduce sum %x [0] : tensor<2x3xf32> -> tensor<2xf32>
  abele.return
}

// -----

abele.graph @partial_reduce_scalar(%x: tensor<f32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{a scalar has no rows to reduce}}
  %0 = abele.partial_reduce sum %x by 2 : tensor<f32> -> tensor<f32>
  abele.return
}

// -----

abele.graph @dot_elements(%x: tensor<2x3xf32>, %y: tensor<3x3xi32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{element types differ}}
  %0 = abele.dot %x, %y : tensor<2x3xf32>, tensor<3x3xi32> -> tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @dot_rank(%x: tensor<2x3xf32>, %y: tensor<3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{operands need two axes or more}}
  %0 = abele.dot %x, %y : tensor<2x3xf32>, tensor<3xf32> -> tensor<2xf32>
  abele.return
}

// -----

abele.graph @dot_batch(%x: tensor<2x3xf32>, %y: tensor<1x3x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{leading axes differ}}
  %0 = abele.dot %x, %y : tensor<2x3xf32>, tensor<1x3x3xf32> -> tensor<2x3xf32>
  abele.return
}

// -----

abele.graph @dot_inner(%x: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{inner sizes differ}}
  %0 = abele.dot %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  abele.return
}
