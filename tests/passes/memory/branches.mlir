// RUN: abele-opt %s --abele-schedule --abele-plan-memory \
// RUN:   | FileCheck %s --implicit-check-not=abele.copy

!t = tensor<4x4xf32>
!row = tensor<1x4xf32>
!b = tensor<i1>

module attributes {abele.functional} {

abele.variable @v : !t
abele.stream h2d @condition : !b
abele.stream d2h @out : !t

// Either branch may update the variable where it lies, after its other readers.
// CHECK-LABEL: @update_in_a_branch
// CHECK-SAME: abele.frame_bytes = 0
// CHECK: abele.if {{.*}}<variable 0>
// CHECK-NEXT: abele.host_store
// CHECK-NEXT: abele.fusion {{.*}}<variable 0>
// CHECK: abele.if {{.*}}<variable 0>
// CHECK: abele.fusion {{.*}}<variable 0>
abele.graph @update_in_a_branch() attributes {program = "update"} {
  %v = abele.read @v : !t
  %c = abele.host_load @condition : !b
  %0 = abele.if %c : (!b) -> !t {
    %1 = abele.fusion map (%v) : (!t) -> !t {
    ^bb0(%a: !t):
      %2 = abele.exp %a : !t
      abele.yield %2 : !t
    }
    abele.host_store @out, %v : !t
    abele.yield %1 : !t
  } else {
    %d = abele.host_load @condition : !b
    %1 = abele.if %d : (!b) -> !t {
      abele.yield %v : !t
    } else {
      %2 = abele.fusion map (%v) : (!t) -> !t {
      ^bb0(%a: !t):
        %3 = abele.neg %a : !t
        abele.yield %3 : !t
      }
      abele.yield %2 : !t
    }
    abele.yield %1 : !t
  }
  abele.write @v = %0 : !t
  abele.return
}

// CHECK-LABEL: @needed_afterwards
// CHECK: abele.if {{.*}}<frame 0>
// CHECK-NEXT: abele.fusion {{.*}}<frame 0>
// CHECK: else
// CHECK-NEXT: abele.copy {{.*}}<frame 0>
// CHECK: abele.copy {{.*}}<variable 0>
abele.graph @needed_afterwards() attributes {program = "afterwards"} {
  %v = abele.read @v : !t
  %c = abele.host_load @condition : !b
  %0 = abele.if %c : (!b) -> !t {
    %1 = abele.fusion map (%v) : (!t) -> !t {
    ^bb0(%a: !t):
      %2 = abele.exp %a : !t
      abele.yield %2 : !t
    }
    abele.yield %1 : !t
  } else {
    abele.yield %v : !t
  }
  abele.host_store @out, %0 : !t
  abele.host_store @out, %v : !t
  abele.write @v = %0 : !t
  abele.return
}

// CHECK-LABEL: @destination
// CHECK-SAME: abele.frame_bytes = 0
// CHECK-NEXT: abele.host_store
// CHECK-NEXT: abele.fusion indexed{{.*}}<slot 0>
abele.graph @destination(%x: !t, %row: !row) -> (!t {abele.updates = 0}) {
  %0 = abele.fusion indexed (%row, %x) : (!row, !t) -> !t {
  ^bb0(%update: !row, %old: !t):
    %1 = abele.insert %update into %old [1, 0] by [1, 1] : !row -> !t
    abele.yield %1 : !t
  }
  abele.host_store @out, %x : !t
  abele.return %0 : !t
}

// CHECK-LABEL: @destination_is_also_read
// CHECK-NEXT: abele.copy
// CHECK-NEXT: abele.fusion indexed{{.*}}<frame 0>
// CHECK: abele.copy {{.*}}<slot 0>
abele.graph @destination_is_also_read(%x: !t) -> (!t {abele.updates = 0}) {
  %0 = abele.fusion indexed (%x, %x) : (!t, !t) -> !t {
  ^bb0(%source: !t, %old: !t):
    %1 = abele.slice %source [0, 0] by [1, 1] : !t -> tensor<3x4xf32>
    %2 = abele.insert %1 into %old [1, 0] by [1, 1] : tensor<3x4xf32> -> !t
    abele.yield %2 : !t
  }
  abele.return %0 : !t
}

}
