// RUN: abele-opt %s --abele-plan-memory --split-input-file --verify-diagnostics | FileCheck %s

// 100 bytes, which take 128.
!t = tensor<5x5xf32>

module attributes {abele.functional} {

abele.stream d2h @out : !t

// A library's product never overwrites an operand, but a kernel may.
// CHECK-LABEL: @reuse
// CHECK-SAME: abele.frame_bytes = 256
// CHECK-NEXT: abele.dot {{.*}}<frame 0>
// CHECK-NEXT: abele.dot {{.*}}<frame 128>
// CHECK-NEXT: abele.dot {{.*}}<frame 0>
// CHECK-NEXT: abele.fusion {{.*}}<frame 0>
abele.graph @reuse(%x: !t) {
  %0 = abele.dot %x, %x : !t, !t -> !t
  %1 = abele.dot %0, %0 : !t, !t -> !t
  %2 = abele.dot %1, %1 : !t, !t -> !t
  %3 = abele.fusion map (%2) : (!t) -> !t {
  ^bb0(%y: !t):
    %4 = abele.exp %y : !t
    abele.yield %4 : !t
  }
  abele.host_store @out, %3 : !t
  abele.return
}

// CHECK-LABEL: @alias_keeps_its_buffer
// CHECK-NEXT: abele.dot {{.*}}<frame 0>
// CHECK-NEXT: abele.reshape {{.*}}<frame 0>
// CHECK-NEXT: abele.dot {{.*}}<frame 128>
abele.graph @alias_keeps_its_buffer(%x: !t) -> tensor<25xf32> {
  %0 = abele.dot %x, %x : !t, !t -> !t
  %flat = abele.reshape %0 : !t -> tensor<25xf32>
  %1 = abele.dot %x, %x : !t, !t -> !t
  %2 = abele.fusion map (%flat) : (tensor<25xf32>) -> tensor<25xf32> {
  ^bb0(%y: tensor<25xf32>):
    %3 = abele.exp %y : tensor<25xf32>
    abele.yield %3 : tensor<25xf32>
  }
  abele.return %2 : tensor<25xf32>
}

// The next trip reads %0 again.
// CHECK-LABEL: @captured_value_outlasts_the_loop
// CHECK-NEXT: abele.dot {{.*}}<frame 0>
// CHECK: abele.dot {{.*}}<frame 128>
abele.graph @captured_value_outlasts_the_loop(%x: !t) {
  %0 = abele.dot %x, %x : !t, !t -> !t
  abele.loop 2 () : () -> () {
    abele.host_store @out, %0 : !t
    %1 = abele.dot %x, %x : !t, !t -> !t
    abele.host_store @out, %1 : !t
    abele.yield
  }
  abele.return
}

}

// -----

// 2^62 bytes each.
!t = tensor<1073741824x1073741824xf32>

module attributes {abele.functional} {

// expected-error @below {{more memory than can be addressed}}
abele.graph @too_large(%x: !t) {
  %0 = abele.dot %x, %x : !t, !t -> !t
  %1 = abele.dot %0, %0 : !t, !t -> !t
  abele.return
}

}
