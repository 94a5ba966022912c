// RUN: abele-opt %s --abele-plan-code | FileCheck %s

!f = tensor<4xf32>

module attributes {abele.functional} {

abele.stream h2d @in : !f

// It is called from @first alone, and so goes into that unit.
// CHECK: @private({{.*}} attributes {abele.code_unit = [[FIRST:[12]]] : i64}
abele.graph @private(%x: !f) -> !f {
  %0 = abele.fusion map(%x) : (!f) -> !f {
  ^bb0(%a: !f):
    %1 = abele.exp %a : !f
    abele.yield %1 : !f
  }
  abele.return %0 : !f
}

// CHECK: @shared(%arg0: tensor<4xf32>) -> tensor<4xf32> {
abele.graph @shared(%x: !f) -> !f {
  %0 = abele.fusion map(%x) : (!f) -> !f {
  ^bb0(%a: !f):
    %1 = abele.sin %a : !f
    abele.yield %1 : !f
  }
  abele.return %0 : !f
}

// CHECK: @first({{.*}} attributes {abele.code_unit = [[FIRST]] : i64}
// CHECK-NOT: abele.code_release
abele.graph @first(%x: !f) -> !f {
  %0 = abele.call @private(%x) : (!f) -> !f
  %1 = abele.call @shared(%0) : (!f) -> !f
  abele.return %1 : !f
}

// Having no kernel of its own, it gets no unit.
// CHECK: @hollow(%arg0: tensor<4xf32>) -> tensor<4xf32> {
abele.graph @hollow(%x: !f) -> !f {
  %0 = abele.call @shared(%x) : (!f) -> !f
  abele.return %0 : !f
}

// CHECK-LABEL: @main
// CHECK-NEXT: abele.host_load
// CHECK-NEXT: abele.call @hollow
// CHECK-NEXT: abele.code_load @first
// CHECK-NEXT: abele.call @first
// CHECK-NEXT: abele.loop
// CHECK-NEXT: abele.call @first
// CHECK-NEXT: abele.yield
// CHECK-NEXT: }
// CHECK-NEXT: abele.code_release @first
// CHECK-NEXT: abele.loop
// CHECK-NEXT: abele.code_load @first
// CHECK-NEXT: abele.call @first
// CHECK-NEXT: abele.code_release @first
// CHECK-NEXT: abele.yield
abele.graph @main() attributes {program = "main"} {
  %x = abele.host_load @in : !f
  abele.code_load @gone
  abele.code_load @hollow
  %0 = abele.call @hollow(%x) : (!f) -> !f
  abele.code_load @first
  %1 = abele.call @first(%x) : (!f) -> !f
  abele.loop 3() : () -> () {
    %2 = abele.call @first(%x) : (!f) -> !f
    abele.yield
  }
  abele.loop 3() : () -> () {
    abele.code_load @first
    %2 = abele.call @first(%x) : (!f) -> !f
    abele.yield
  }
  abele.return
}

}
