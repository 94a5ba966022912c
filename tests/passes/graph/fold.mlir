// RUN: abele-opt %s --abele-simplify | FileCheck %s

!f = tensor<4xf32>
!i = tensor<4xi32>
!u = tensor<4xui8>
!b = tensor<4xi1>

module attributes {abele.functional} {

// CHECK-LABEL: @float_arithmetic
// CHECK-DAG: %[[SEVENTH:.*]] = abele.constant 0.142857149
// CHECK-DAG: %[[ZERO:.*]] = abele.constant -0.000000e+00
// CHECK: return %[[SEVENTH]], %[[ZERO]]
abele.graph @float_arithmetic() -> (!f, !f) {
  %zero = abele.constant 0.0 : !f
  %one = abele.constant 1.0 : !f
  %seven = abele.constant 7.0 : !f
  %seventh = abele.div %one, %seven : !f
  %minus_zero = abele.neg %zero : !f
  %least = abele.min %zero, %minus_zero : !f
  abele.return %seventh, %least : !f, !f
}

// CHECK-LABEL: @left_to_the_device
// CHECK: abele.exp
// CHECK: abele.div
abele.graph @left_to_the_device() -> (!f, !f) {
  %zero = abele.constant 0.0 : !f
  %one = abele.exp %zero : !f
  %nan = abele.div %zero, %zero : !f
  abele.return %one, %nan : !f, !f
}

// CHECK-LABEL: @integer_division
// CHECK-DAG: %[[MIN:.*]] = abele.constant -2147483648
// CHECK-DAG: %[[ZERO:.*]] = abele.constant 0
// CHECK-DAG: %[[TRUNCATED:.*]] = abele.constant -2 :
// CHECK: return %[[MIN]], %[[ZERO]], %[[TRUNCATED]]
abele.graph @integer_division() -> (!i, !i, !i) {
  %min = abele.constant -2147483648 : !i
  %minus_one = abele.constant -1 : !i
  %zero = abele.constant 0 : !i
  %minus_nine = abele.constant -9 : !i
  %four = abele.constant 4 : !i
  %0 = abele.div %min, %minus_one : !i
  %1 = abele.div %four, %zero : !i
  %2 = abele.div %minus_nine, %four : !i
  abele.return %0, %1, %2 : !i, !i, !i
}

// CHECK-LABEL: @unsigned
// CHECK-DAG: %[[WRAPPED:.*]] = abele.constant 44
// CHECK-DAG: %[[TRUE:.*]] = abele.constant {{true|1}} : tensor<4xi1>
// CHECK-DAG: %[[WIDE:.*]] = abele.constant 200 : tensor<4xi32>
// CHECK: return %[[WRAPPED]], %[[TRUE]], %[[WIDE]]
abele.graph @unsigned() -> (!u, !b, !i) {
  %large = abele.constant 200 : !u
  %small = abele.constant 100 : !u
  %0 = abele.add %large, %small : !u
  %1 = abele.compare gt %large, %small : !u
  %2 = abele.convert %large : !u -> !i
  abele.return %0, %1, %2 : !u, !b, !i
}

// CHECK-LABEL: @float_to_integer
// CHECK-DAG: %[[MAX:.*]] = abele.constant 2147483647
// CHECK-DAG: %[[ZERO:.*]] = abele.constant 0 : tensor<4xi32>
// CHECK-DAG: %[[TRUNCATED:.*]] = abele.constant -2 :
// CHECK-DAG: %[[FLOOR:.*]] = abele.constant 0 : tensor<4xui8>
// CHECK: return %[[MAX]], %[[ZERO]], %[[TRUNCATED]], %[[FLOOR]]
abele.graph @float_to_integer() -> (!i, !i, !i, !u) {
  %huge = abele.constant 3.0e10 : !f
  %nan = abele.constant 0x7FC00000 : !f
  %negative = abele.constant -2.75 : !f
  %0 = abele.convert %huge : !f -> !i
  %1 = abele.convert %nan : !f -> !i
  %2 = abele.convert %negative : !f -> !i
  %3 = abele.convert %negative : !f -> !u
  abele.return %0, %1, %2, %3 : !i, !i, !i, !u
}

// CHECK-LABEL: @only_ne_holds_for_nan
// CHECK-NEXT: return %arg0, %arg1, %arg1
abele.graph @only_ne_holds_for_nan(%yes: !f, %no: !f) -> (!f, !f, !f) {
  %nan = abele.constant 0x7FC00000 : !f
  %ne = abele.compare ne %nan, %nan : !f
  %eq = abele.compare eq %nan, %nan : !f
  %ge = abele.compare ge %nan, %nan : !f
  %0 = abele.select %ne, %yes, %no : !f
  %1 = abele.select %eq, %yes, %no : !f
  %2 = abele.select %ge, %yes, %no : !f
  abele.return %0, %1, %2 : !f, !f, !f
}

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0, %arg1
abele.graph @identities(%x: !f, %n: !i) -> (!f, !i) {
  %one = abele.constant 1.0 : !f
  %zero = abele.constant 0.0 : !f
  %none = abele.constant 0 : !i
  %0 = abele.mul %one, %x : !f
  %1 = abele.div %0, %one : !f
  %2 = abele.sub %1, %zero : !f
  %3 = abele.copy %2 : !f
  %4 = abele.detach %3 : !f
  %5 = abele.convert %4 : !f -> !f
  %6 = abele.add %n, %none : !i
  abele.return %5, %6 : !f, !i
}

// -0 + 0 is +0, NaN * 0 is NaN, and so is inf - inf.
// CHECK-LABEL: @no_identities
// CHECK: abele.add
// CHECK: abele.mul
// CHECK: abele.sub
abele.graph @no_identities(%x: !f) -> (!f, !f, !f) {
  %zero = abele.constant 0.0 : !f
  %0 = abele.add %x, %zero : !f
  %1 = abele.mul %x, %zero : !f
  %2 = abele.sub %x, %x : !f
  abele.return %0, %1, %2 : !f, !f, !f
}

// CHECK-LABEL: @equal_and_dead_ops
// CHECK-NEXT: %[[EXP:.*]] = abele.exp
// CHECK-NEXT: return %[[EXP]], %[[EXP]]
abele.graph @equal_and_dead_ops(%x: !f) -> (!f, !f) {
  %0 = abele.exp %x : !f
  %1 = abele.exp %x : !f
  %2 = abele.log %1 : !f
  %3 = abele.neg %2 : !f
  abele.return %0, %1 : !f, !f
}

abele.variable @v : !f
abele.stream h2d @in : !f

// CHECK-LABEL: @effects
// CHECK-NEXT: abele.host_load
// CHECK-NEXT: abele.host_load
// CHECK-NEXT: return
abele.graph @effects() attributes {program = "main"} {
  %0 = abele.host_load @in : !f
  %1 = abele.host_load @in : !f
  %v = abele.read @v : !f
  abele.write @v = %v : !f
  abele.return
}

}
