// RUN: abele-opt %s --abele-plan-memory | FileCheck %s

!f = tensor<2x8xf32>

module attributes {abele.functional} {

abele.variable @a : !f
abele.variable @b : !f

// CHECK-LABEL: @all_reduce_works_in_place
// CHECK-SAME: abele.frame_bytes = 0
// CHECK: abele.collective {{.*}}[#abele.buffer<variable 0>, #abele.buffer<variable 1>]
abele.graph @all_reduce_works_in_place() attributes {program = "0"} {
  %a = abele.read @a : !f
  %b = abele.read @b : !f
  %0:2 = abele.collective all_reduce sum(%a, %b) over [0, 0] : (!f, !f) -> (!f, !f)
  abele.write @a = %0#0 : !f
  abele.write @b = %0#1 : !f
  abele.return
}

// Another replica may still be reading the other input.
// CHECK-LABEL: @but_only_on_its_own_input
// CHECK: abele.collective {{.*}}[#abele.buffer<frame {{[0-9]+}}>, #abele.buffer<frame {{[0-9]+}}>]
abele.graph @but_only_on_its_own_input() attributes {program = "1"} {
  %a = abele.read @a : !f
  %b = abele.read @b : !f
  %0:2 = abele.collective all_reduce sum(%a, %b) over [0, 0] : (!f, !f) -> (!f, !f)
  abele.write @a = %0#1 : !f
  abele.write @b = %0#0 : !f
  abele.return
}

// CHECK-LABEL: @no_other_kind_does
// CHECK: abele.collective {{.*}}[#abele.buffer<frame 0>]
// CHECK-NEXT: abele.copy
abele.graph @no_other_kind_does() attributes {program = "2"} {
  %a = abele.read @a : !f
  %0 = abele.collective all_to_all(%a) over [0, 0] : (!f) -> !f
  abele.write @a = %0 : !f
  abele.return
}

}
