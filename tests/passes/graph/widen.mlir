// RUN: abele-opt %s --abele-widen | FileCheck %s

!h = tensor<4x4xf16>
!b = tensor<4x4xbf16>
!e = tensor<4x4xf8E4M3FNUZ>
!i = tensor<4x4xi32>

module attributes {abele.functional} {

// CHECK-LABEL: @each_op_rounds
// CHECK-NEXT: %[[X:.*]] = abele.convert %arg0 : tensor<4x4xf16> -> tensor<4x4xf32>
// CHECK-NEXT: %[[EXP:.*]] = abele.exp %[[X]] : tensor<4x4xf32>
// CHECK-NEXT: %[[ROUNDED:.*]] = abele.convert %[[EXP]] : tensor<4x4xf32> -> tensor<4x4xf16>
// CHECK-NEXT: %[[WIDE:.*]] = abele.convert %[[ROUNDED]]
// CHECK-NEXT: %[[SUM:.*]] = abele.reduce sum %[[WIDE]] [1] : tensor<4x4xf32> -> tensor<4xf32>
// CHECK-NEXT: %[[RESULT:.*]] = abele.convert %[[SUM]] : tensor<4xf32> -> tensor<4xf16>
// CHECK-NEXT: abele.return %[[RESULT]]
abele.graph @each_op_rounds(%x: !h) -> tensor<4xf16> {
  %0 = abele.exp %x : !h
  %1 = abele.reduce sum %0 [1] : !h -> tensor<4xf16>
  abele.return %1 : tensor<4xf16>
}

// CHECK-LABEL: @sums
// CHECK: abele.dot {{.*}} -> tensor<4x4xf32>
// CHECK: abele.cumulate sum {{.*}} : tensor<4x4xf32>
// CHECK: abele.scatter sum {{.*}} : (tensor<4x4xf32>, tensor<4x4xi32>, tensor<4x4xf32>)
abele.graph @sums(%x: !b, %indices: !i) -> !b {
  %0 = abele.dot %x, %x : !b, !b -> !b
  %1 = abele.cumulate sum %0 {axis = 0} : !b
  %2 = abele.scatter sum %x, %indices, %1 {axis = 0} : (!b, !i, !b) -> !b
  abele.return %2 : !b
}

// CHECK-LABEL: @results_of_other_types
// CHECK: %[[LESS:.*]] = abele.compare lt {{.*}} : tensor<4x4xf32>
// CHECK: %[[ORDER:.*]] = abele.argsort {{.*}} : tensor<4x4xf32> -> tensor<4x4xi32>
// CHECK-NEXT: abele.return %[[LESS]], %[[ORDER]]
abele.graph @results_of_other_types(%x: !e, %y: !e) -> (tensor<4x4xi1>, !i) {
  %0 = abele.compare lt %x, %y : !e
  %1 = abele.argsort %x {axis = 1} : !e -> !i
  abele.return %0, %1 : tensor<4x4xi1>, !i
}

// CHECK-LABEL: @moves_stay_narrow
// CHECK-NOT: f32
abele.graph @moves_stay_narrow(%x: !e, %mask: tensor<4x4xi1>, %indices: !i) -> !h {
  %0 = abele.gather %x, %indices {axis = 0} : (!e, !i) -> !e
  %1 = abele.select %mask, %x, %0 : !e
  %2 = abele.scatter %x, %indices, %1 {axis = 0} : (!e, !i, !e) -> !e
  %3 = abele.convert %2 : !e -> !h
  abele.return %3 : !h
}

}
