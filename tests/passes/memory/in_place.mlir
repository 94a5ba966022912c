// RUN: abele-opt %s --abele-schedule --abele-plan-memory \
// RUN:   | FileCheck %s --implicit-check-not=abele.copy

// A training step updates its weight and moment where they lie, in a call in a loop.

!t = tensor<4x4xf32>

module attributes {abele.functional} {

abele.variable @weight : !t
abele.variable @moment : !t
abele.stream h2d @in : !t
abele.stream d2h @out : !t

// CHECK-LABEL: @step
// CHECK-SAME: abele.frame_bytes = 64 : i64, abele.slot_count = 6
// CHECK-NEXT: abele.dot {{.*}}<frame 0>
// CHECK-NEXT: abele.dot {{.*}}<slot 3>
// CHECK-NEXT: abele.fusion {{.*}}<slot 1>, #abele.buffer<slot 2>
abele.graph @step(%x: !t, %w: !t, %m: !t) -> (!t, !t {abele.updates = 1}, !t {abele.updates = 2}) {
  %grad = abele.dot %x transposed, %x : !t, !t -> !t
  %new:2 = abele.fusion map (%grad, %w, %m) : (!t, !t, !t) -> (!t, !t) {
  ^bb0(%g: !t, %weight: !t, %moment: !t):
    %0 = abele.add %moment, %g : !t
    %1 = abele.sub %weight, %0 : !t
    abele.yield %1, %0 : !t, !t
  }
  %y = abele.dot %x, %w : !t, !t -> !t
  abele.return %y, %new#0, %new#1 : !t, !t, !t
}

// CHECK-LABEL: @train
// CHECK-SAME: abele.frame_bytes = 128
// CHECK: abele.loop {{.*}}<variable 0>, #abele.buffer<variable 1>
// CHECK: abele.call {{.*}}<frame 0>, #abele.buffer<variable 0>, #abele.buffer<variable 1>
// CHECK-SAME: abele.frame_offset = 64
abele.graph @train() attributes {program = "train"} {
  %weight = abele.read @weight : !t
  %moment = abele.read @moment : !t
  %last:2 = abele.loop 100 (%weight, %moment) : (!t, !t) -> (!t, !t) {
  ^bb0(%w: !t, %m: !t):
    %x = abele.host_load @in : !t
    %0:3 = abele.call pure @step(%x, %w, %m) : (!t, !t, !t) -> (!t, !t, !t)
    abele.host_store @out, %0#0 : !t
    abele.yield %0#1, %0#2 : !t, !t
  }
  abele.write @weight = %last#0 : !t
  abele.write @moment = %last#1 : !t
  abele.return
}

}
