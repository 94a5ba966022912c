// RUN: abele-opt %s --abele-plan-memory | FileCheck %s

// The copies that must stay.

!t = tensor<4xf32>

module attributes {abele.functional} {

abele.variable @a : !t
abele.variable @b : !t
abele.variable constant @c : !t
abele.stream h2d @in : !t
abele.stream d2h @out : !t

// CHECK-LABEL: @swap_variables
// CHECK-NEXT: %[[A:.*]] = abele.read @a
// CHECK-NEXT: %[[B:.*]] = abele.read @b
// CHECK-NEXT: %[[SAVED:.*]] = abele.copy %[[A]] {{.*}}<frame 0>
// CHECK-NEXT: abele.copy %[[B]] {{.*}}<variable 0>
// CHECK-NEXT: abele.copy %[[SAVED]] {{.*}}<variable 1>
// CHECK-NEXT: abele.write
abele.graph @swap_variables() attributes {program = "swap_variables"} {
  %a = abele.read @a : !t
  %b = abele.read @b : !t
  abele.write @a = %b : !t
  abele.write @b = %a : !t
  abele.return
}

// CHECK-LABEL: @swap_carried_values
// CHECK: abele.loop {{.*}}<variable 0>, #abele.buffer<variable 1>
// CHECK-NEXT: ^bb0(%[[X:.*]]: tensor<4xf32>, %[[Y:.*]]: tensor<4xf32>)
// CHECK-NEXT: %[[SAVED:.*]] = abele.copy %[[X]] {{.*}}<frame 0>
// CHECK-NEXT: abele.copy %[[Y]] {{.*}}<variable 0>
// CHECK-NEXT: abele.copy %[[SAVED]] {{.*}}<variable 1>
// CHECK-NEXT: abele.yield
// CHECK-NOT: abele.copy
abele.graph @swap_carried_values() attributes {program = "swap_carried_values"} {
  %a = abele.read @a : !t
  %b = abele.read @b : !t
  %0:2 = abele.loop 3 (%a, %b) : (!t, !t) -> (!t, !t) {
  ^bb0(%x: !t, %y: !t):
    abele.yield %y, %x : !t, !t
  }
  abele.write @a = %0#0 : !t
  abele.write @b = %0#1 : !t
  abele.return
}

// CHECK-LABEL: @one_value_written_twice
// CHECK: %[[NEW:.*]] = abele.fusion {{.*}}<variable 1>
// CHECK: abele.copy %[[NEW]] {{.*}}<variable 0>
// CHECK-NEXT: abele.write
abele.graph @one_value_written_twice() attributes {program = "one_value_written_twice"} {
  %c = abele.read @c : !t
  %new = abele.fusion map (%c) : (!t) -> !t {
  ^bb0(%x: !t):
    %0 = abele.neg %x : !t
    abele.yield %0 : !t
  }
  abele.write @a = %new : !t
  abele.write @b = %new : !t
  abele.return
}

// A read gives the old value, even if it stands after the write.
// CHECK-LABEL: @late_read
// CHECK: abele.fusion {{.*}}<frame 0>
// CHECK: abele.host_store
// CHECK-NEXT: abele.copy {{.*}}<variable 0>
abele.graph @late_read() attributes {program = "late_read"} {
  %new = abele.fusion map () : () -> !t {
    %0 = abele.constant 1.0 : !t
    abele.yield %0 : !t
  }
  abele.write @a = %new : !t
  %a = abele.read @a : !t
  abele.host_store @out, %a : !t
  abele.return
}

// CHECK-LABEL: @transpose_is_not_in_place
// CHECK: abele.fusion {{.*}}<frame 0>
// CHECK: abele.copy {{.*}}<variable 0>
abele.graph @transpose_is_not_in_place() attributes {program = "transpose_is_not_in_place"} {
  %a = abele.read @a : !t
  %alias = abele.reshape %a : !t -> tensor<2x2xf32>
  %new = abele.fusion map (%a, %alias) : (!t, tensor<2x2xf32>) -> !t {
  ^bb0(%x: !t, %square: tensor<2x2xf32>):
    %0 = abele.transpose %square [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
    %1 = abele.reshape %0 : tensor<2x2xf32> -> !t
    %2 = abele.add %x, %1 : !t
    abele.yield %2 : !t
  }
  abele.write @a = %new : !t
  abele.return
}

// Neither a constant, nor a variable that is only read, nor a stream's element is written.
// CHECK-LABEL: @read_only_data
// CHECK-SAME: abele.slot_count = 2
// CHECK-COUNT-3: abele.copy {{.*}}<frame
// CHECK-NEXT: abele.loop
// CHECK: %[[NEXT:.*]] = abele.host_load {{.*}}<slot 1>
// CHECK-COUNT-3: abele.copy %[[NEXT]] {{.*}}<frame
// CHECK-NEXT: abele.yield
abele.graph @read_only_data() attributes {program = "read_only_data"} {
  %a = abele.read @a : !t
  %c = abele.read @c : !t
  %first = abele.host_load @in : !t
  %0:3 = abele.loop 3 (%a, %c, %first) : (!t, !t, !t) -> (!t, !t, !t) {
  ^bb0(%x: !t, %y: !t, %z: !t):
    %next = abele.host_load @in : !t
    abele.host_store @out, %z : !t
    abele.yield %next, %next, %next : !t, !t, !t
  }
  abele.return
}

// Every trip reads the old value of @a, so the loop cannot work in its memory.
// CHECK-LABEL: @captured_initial_value
// CHECK: abele.copy {{.*}}<frame 0>
// CHECK-NEXT: abele.loop {{.*}}<frame 0>
// CHECK: abele.copy {{.*}}<variable 0>
abele.graph @captured_initial_value() attributes {program = "captured_initial_value"} {
  %a = abele.read @a : !t
  %sum = abele.loop 3 (%a) : (!t) -> !t {
  ^bb0(%total: !t):
    %next = abele.fusion map (%total, %a) : (!t, !t) -> !t {
    ^bb0(%x: !t, %y: !t):
      %0 = abele.add %x, %y : !t
      abele.yield %0 : !t
    }
    abele.yield %next : !t
  }
  abele.write @a = %sum : !t
  abele.return
}

// CHECK-LABEL: @results_are_arguments
// CHECK-SAME: abele.slot_count = 4
// CHECK-NEXT: %[[OLD:.*]] = abele.copy %arg0 {{.*}}<slot 2>
// CHECK-NEXT: %[[NEW:.*]] = abele.copy %arg1 {{.*}}<slot 0>
// CHECK-NEXT: return %[[OLD]], %[[NEW]]
abele.graph @results_are_arguments(%x: !t, %y: !t) -> (!t, !t {abele.updates = 0}) {
  abele.return %x, %y : !t, !t
}

// The callee would change its second argument by writing its first.
// CHECK-LABEL: @one_value_passed_twice
// CHECK-NEXT: %[[A:.*]] = abele.read @a
// CHECK-NEXT: %[[COPY:.*]] = abele.copy %[[A]] {{.*}}<frame 0>
// CHECK-NEXT: abele.call pure @results_are_arguments(%[[COPY]], %[[A]])
abele.graph @one_value_passed_twice() attributes {program = "one_value_passed_twice"} {
  %a = abele.read @a : !t
  %0:2 = abele.call pure @results_are_arguments(%a, %a) : (!t, !t) -> (!t, !t)
  abele.write @a = %0#1 : !t
  abele.return
}

// CHECK-LABEL: @zero_size
// CHECK-SAME: abele.frame_bytes = 0
// CHECK-NOT: abele.copy
abele.graph @zero_size(%x: tensor<0xf32>) -> (tensor<0xf32>, tensor<0xf32>) {
  %0 = abele.constant 0.0 : tensor<0xf32>
  abele.return %0, %x : tensor<0xf32>, tensor<0xf32>
}

}
