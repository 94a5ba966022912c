// RUN: abele-opt %s --abele-simplify | FileCheck %s

!t = tensor<4xf32>

module attributes {abele.functional} {

// CHECK-LABEL: @pure
// CHECK-NEXT: %[[SAME:.*]] = abele.custom_call "f"(%arg0) {k = array<f64: 0.0
// CHECK-NEXT: %[[OTHER:.*]] = abele.custom_call "f"(%arg0) {k = array<f64: -0.0
// CHECK-NEXT: return %[[SAME]], %[[SAME]], %[[OTHER]]
abele.graph @pure(%x: !t) -> (!t, !t, !t) {
  %0 = abele.custom_call "f"(%x) {k = array<f64: 0.0>} : (!t) -> !t
  %1 = abele.custom_call "f"(%x) {k = array<f64: 0.0>} : (!t) -> !t
  %2 = abele.custom_call "f"(%x) {k = array<f64: -0.0>} : (!t) -> !t
  %unused = abele.custom_call "g"(%x) {} : (!t) -> !t
  abele.return %0, %1, %2 : !t, !t, !t
}

// CHECK-LABEL: @effectful
// CHECK-COUNT-3: abele.custom_call effectful "f"
abele.graph @effectful(%x: !t) -> (!t, !t) {
  %0 = abele.custom_call effectful "f"(%x) {} : (!t) -> !t
  %1 = abele.custom_call effectful "f"(%x) {} : (!t) -> !t
  %unused = abele.custom_call effectful "f"(%x) {} : (!t) -> !t
  abele.return %0, %1 : !t, !t
}

// CHECK-LABEL: @only_a_pure_one_leaves_a_loop
// CHECK-NEXT: abele.custom_call "f"(%arg0)
// CHECK-NEXT: abele.loop 5
// CHECK: abele.custom_call effectful "g"(%arg0)
// CHECK: abele.yield
abele.graph @only_a_pure_one_leaves_a_loop(%x: !t) -> !t {
  %0 = abele.loop 5 (%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %1 = abele.custom_call "f"(%x) {} : (!t) -> !t
    abele.custom_call effectful "g"(%x) {} : (!t) -> ()
    %2 = abele.add %a, %1 : !t
    abele.yield %2 : !t
  }
  abele.return %0 : !t
}

}
