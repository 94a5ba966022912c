// One case for each rule of slices, the indexed ops and convolutions.
// RUN: abele-opt %s --split-input-file --verify-diagnostics

abele.graph @slice_rank(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs a start, a step and a size for each of 2 axes}}
  %0 = abele.slice %x [0] by [1] : tensor<4x4xf32> -> tensor<2x4xf32>
  abele.return
}

// -----

abele.graph @slice_step(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot step by 0}}
  %0 = abele.slice %x [0] by [0] : tensor<4xf32> -> tensor<2xf32>
  abele.return
}

// -----

abele.graph @slice_past_the_end(%x: tensor<4xf32>) {
  // expected-error @+1 {{3 elements from 1 by 2}}
  %0 = abele.slice %x [1] by [2] : tensor<4xf32> -> tensor<3xf32>
  abele.return
}

// -----

abele.graph @slice_view_before_the_start(%x: tensor<4xf32>) {
  // expected-error @+1 {{3 elements from 1 by -1}}
  %0 = abele.slice_view %x [1] by [-1] : tensor<4xf32> -> tensor<3xf32>
  abele.return
}

// -----

abele.graph @insert_too_long(%x: tensor<4xf32>, %u: tensor<2xf32>) {
  // expected-error @+1 {{2 elements from 3 by 1}}
  %0 = abele.insert %u into %x [3] by [1] : tensor<2xf32> -> tensor<4xf32>
  abele.return
}

// -----

abele.graph @concat_view_other_axes(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @+1 {{must match the result on all but axis 0}}
  %0 = abele.concat_view %x, %y {axis = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  abele.return
}

// -----

abele.graph @concat_view_total(%x: tensor<2xf32>) {
  // expected-error @+1 {{must have 4 elements along axis 0}}
  %0 = abele.concat_view %x, %x {axis = 0} : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
  abele.return
}

// -----

abele.graph @gather_other_axes(%t: tensor<4x3xf32>, %i: tensor<5x2xi32>) {
  // expected-error @+1 {{indices 'tensor<5x2xi32>' must match}}
  %0 = abele.gather %t, %i {axis = 0} : (tensor<4x3xf32>, tensor<5x2xi32>) -> tensor<5x2xf32>
  abele.return
}

// -----

abele.graph @scatter_into_nothing(%t: tensor<0xf32>, %i: tensor<1xi32>, %u: tensor<1xf32>) {
  // expected-error @+1 {{cannot index an empty axis}}
  %0 = abele.scatter %t, %i, %u {axis = 0}
      : (tensor<0xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<0xf32>
  abele.return
}

// -----

abele.graph @cumulate_axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{axis 1 is outside [0, 1)}}
  %0 = abele.cumulate sum %x {axis = 1} : tensor<4xf32>
  abele.return
}

// -----

abele.graph @argsort_axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{axis 1 is outside [0, 1)}}
  %0 = abele.argsort %x {axis = 1} : tensor<4xf32> -> tensor<4xi32>
  abele.return
}

// -----

abele.graph @convolution_rank(%x: tensor<1x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @+1 {{needs tensors of one rank, from 3 to 5}}
  %0 = abele.convolution forward %x, %w
      {strides = array<i64: 1>, dilations = array<i64: 1>, pad_low = array<i64: 0>, groups = 1}
      : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<1x3xf32>
  abele.return
}

// -----

abele.graph @convolution_lists(%x: tensor<1x2x5xf32>, %w: tensor<3x2x1xf32>) {
  // expected-error @+1 {{needs a stride, a dilation and a padding for each of 1}}
  %0 = abele.convolution forward %x, %w
      {strides = array<i64: 1, 1>, dilations = array<i64: 1>, pad_low = array<i64: 0>, groups = 1}
      : (tensor<1x2x5xf32>, tensor<3x2x1xf32>) -> tensor<1x3x5xf32>
  abele.return
}

// -----

abele.graph @convolution_stride(%x: tensor<1x2x5xf32>, %w: tensor<3x2x1xf32>) {
  // expected-error @+1 {{needs positive strides and dilations}}
  %0 = abele.convolution forward %x, %w
      {strides = array<i64: 0>, dilations = array<i64: 1>, pad_low = array<i64: 0>, groups = 1}
      : (tensor<1x2x5xf32>, tensor<3x2x1xf32>) -> tensor<1x3x5xf32>
  abele.return
}

// -----

abele.graph @convolution_batch(%x: tensor<1x2x5xf32>, %w: tensor<3x2x1xf32>) {
  // expected-error @+1 {{batch sizes differ: 1 and 2}}
  %0 = abele.convolution forward %x, %w
      {strides = array<i64: 1>, dilations = array<i64: 1>, pad_low = array<i64: 0>, groups = 1}
      : (tensor<1x2x5xf32>, tensor<3x2x1xf32>) -> tensor<2x3x5xf32>
  abele.return
}

// -----

abele.graph @convolution_groups(%x: tensor<1x2x5xf32>, %w: tensor<3x2x1xf32>) {
  // expected-error @+1 {{cannot take 2}}
  %0 = abele.convolution forward %x, %w
      {strides = array<i64: 1>, dilations = array<i64: 1>, pad_low = array<i64: 0>, groups = 2}
      : (tensor<1x2x5xf32>, tensor<3x2x1xf32>) -> tensor<1x3x5xf32>
  abele.return
}
