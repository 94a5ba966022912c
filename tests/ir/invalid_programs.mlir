// One case for each rule of the ops that make up programs.
// RUN: abele-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

// expected-error @+1 {{must end in a return}}
abele.graph @no_return() {
  %one = abele.constant 1.0 : tensor<f32>
}

// -----

// expected-error @+1 {{is a program, so it cannot have inputs or outputs}}
abele.graph @main(%x: tensor<f32>) attributes {program = "main"} {
  abele.return
}

// -----

abele.graph @wrong_output(%x: tensor<f32>) -> tensor<i32> {
  // expected-error @+1 {{but the graph declares ('tensor<i32>')}}
  abele.return %x : tensor<f32>
}

// -----

// expected-error @+1 {{result 0 must update an input of its own type}}
abele.graph @updates(%x: tensor<f32>) -> (tensor<f32> {abele.updates = 1}) {
  abele.return %x : tensor<f32>
}

// -----

abele.graph @ping() {
  abele.call @pong() : () -> ()
  abele.return
}
abele.graph @pong() {
  // expected-error @+1 {{makes "ping" call itself}}
  abele.repeat 2 @ping() carried [] : () -> ()
  abele.return
}

// -----

abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@w names no abele.variable}}
  %0 = abele.variable_ref @w : tensor<f32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@w holds 'tensor<f32>', not 'tensor<i32>'}}
  %0 = abele.variable_ref @w : tensor<i32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  %0 = abele.variable_ref @w : tensor<f32>
  // expected-error @+1 {{is the program's second for @w}}
  %1 = abele.variable_ref @w : tensor<f32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @subgraph() {
  // expected-error @+1 {{is not allowed in a subgraph}}
  %0 = abele.variable_ref @w : tensor<f32>
  abele.return
}

// -----

abele.variable constant @c : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@c is a constant}}
  %0 = abele.variable_ref @c : tensor<f32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{reads only constants as built}}
  %0 = abele.read @w : tensor<f32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  %one = abele.constant 1.0 : tensor<f32>
  // expected-error @+1 {{is allowed only in functional form}}
  abele.write @w = %one : tensor<f32>
  abele.return
}

// -----

abele.variable @w : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@w names no abele.stream}}
  %0 = abele.host_load @w : tensor<f32>
  abele.return
}

// -----

abele.stream d2h @s : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@s flows the other way}}
  %0 = abele.host_load @s : tensor<f32>
  abele.return
}

// -----

abele.stream h2d @s : tensor<f32>
abele.graph @main() attributes {program = "main"} {
  %one = abele.constant 1.0 : tensor<f32>
  // expected-error @+1 {{@s flows the other way}}
  abele.host_store @s, %one : tensor<f32>
  abele.return
}

// -----

abele.stream d2h @s : tensor<i32>
abele.graph @main() attributes {program = "main"} {
  %one = abele.constant 1.0 : tensor<f32>
  // expected-error @+1 {{@s holds 'tensor<i32>'}}
  abele.host_store @s, %one : tensor<f32>
  abele.return
}

// -----

abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{@missing names no abele.graph}}
  abele.call @missing() : () -> ()
  abele.return
}

// -----

abele.graph @main() attributes {program = "main"} {
  abele.return
}
abele.graph @calls_program() {
  // expected-error @+1 {{@main is a program}}
  abele.call @main() : () -> ()
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @call_inputs(%x: tensor<f32>) {
  // expected-error @+1 {{inputs must be ('tensor<f32>'), not ()}}
  %0 = abele.call @same() : () -> tensor<f32>
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @call_results(%x: tensor<f32>) {
  // expected-error @+1 {{results must be ('tensor<f32>'), not ('tensor<i32>')}}
  %0 = abele.call @same(%x) : (tensor<f32>) -> tensor<i32>
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @by_reference_range(%x: tensor<f32>) {
  // expected-error @+1 {{by_reference [1] must name distinct inputs}}
  %0 = abele.call @same(%x) by_reference [1] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @by_reference_twice(%x: tensor<f32>) {
  // expected-error @+1 {{by_reference [0, 0] must name distinct inputs}}
  %0 = abele.call @same(%x) by_reference [0, 0] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.stream h2d @s : tensor<f32>
abele.graph @loads() {
  %0 = abele.host_load @s : tensor<f32>
  abele.return
}
abele.graph @middle() {
  abele.call @loads() : () -> ()
  abele.return
}
abele.graph @main() attributes {program = "main"} {
  // expected-error @+1 {{is marked pure, but "middle" has effects}}
  abele.call pure @middle() : () -> ()
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @repeat_count(%x: tensor<f32>) {
  // expected-error @+1 {{whose value is non-negative}}
  %0 = abele.repeat -1 @same(%x) carried [0] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @repeat_output(%x: tensor<f32>) {
  // expected-error @+1 {{carries output 1, which the callee lacks}}
  %0 = abele.repeat 2 @same(%x) carried [1] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @repeat_inputs(%x: tensor<f32>) {
  // expected-error @+1 {{the first inputs must be}}
  %0:2 = abele.repeat 2 @same(%x) carried [0, 0] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  abele.return
}

// -----

abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
  abele.return %x : tensor<f32>
}
abele.graph @repeat_results(%x: tensor<f32>) {
  // expected-error @+1 {{results must be (), not ('tensor<f32>')}}
  %0 = abele.repeat 2 @same(%x) carried [] : (tensor<f32>) -> tensor<f32>
  abele.return
}

// -----

abele.graph @loop_as_built(%x: tensor<f32>) {
  // expected-error @+1 {{is allowed only in functional form}}
  %0 = abele.loop 2(%x) : (tensor<f32>) -> tensor<f32> {
  ^bb0(%y: tensor<f32>):
    abele.yield %y : tensor<f32>
  }
  abele.return
}

// -----

// expected-error @+1 {{cannot have abele.functional, which marks a module}}
abele.graph @marked() attributes {abele.functional} {
  abele.return
}

// -----

module attributes {abele.functional} {
  abele.graph @assigns(%x: tensor<f32>) {
    // expected-error @+1 {{is not allowed in functional form}}
    abele.assign %x = %x : tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
    abele.return %x : tensor<f32>
  }
  abele.graph @by_reference(%x: tensor<f32>) {
    // expected-error @+1 {{cannot pass by reference in functional form}}
    %0 = abele.call @same(%x) by_reference [0] : (tensor<f32>) -> tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @same(%x: tensor<f32>) -> tensor<f32> {
    abele.return %x : tensor<f32>
  }
  abele.graph @ignores_output(%x: tensor<f32>) {
    // expected-error @+1 {{results must be ('tensor<f32>'), not ()}}
    abele.call @same(%x) : (tensor<f32>) -> ()
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.variable @w : tensor<f32>
  abele.graph @main() attributes {program = "main"} {
    %one = abele.constant 1.0 : tensor<f32>
    abele.write @w = %one : tensor<f32>
    // expected-error @+1 {{is the program's second for @w}}
    abele.write @w = %one : tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.variable @w : tensor<f32>
  abele.graph @subgraph() {
    %one = abele.constant 1.0 : tensor<f32>
    // expected-error @+1 {{is not allowed in a subgraph}}
    abele.write @w = %one : tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.variable constant @c : tensor<f32>
  abele.graph @main() attributes {program = "main"} {
    %one = abele.constant 1.0 : tensor<f32>
    // expected-error @+1 {{@c is a constant}}
    abele.write @c = %one : tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.variable @w : tensor<f32>
  abele.graph @subgraph() {
    // expected-error @+1 {{reads only constants in a subgraph}}
    %0 = abele.read @w : tensor<f32>
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @loop_results(%x: tensor<f32>) {
    // expected-error @+1 {{results must be ('tensor<f32>'), not ()}}
    abele.loop 2(%x) : (tensor<f32>) -> () {
    ^bb0(%y: tensor<f32>):
      abele.yield
    }
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @loop_arguments(%x: tensor<f32>) {
    // expected-error @+1 {{the body's arguments must be ('tensor<f32>')}}
    %0 = abele.loop 2(%x) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%y: tensor<i32>):
      abele.yield %x : tensor<f32>
    }
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @fusion_yield(%x: tensor<f32>) {
    // expected-error @+1 {{the yielded values must be ('tensor<f32>'), not ()}}
    %0 = abele.fusion map(%x) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%y: tensor<f32>):
      abele.yield
    }
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.graph @loop_without_yield(%x: tensor<f32>) {
    // expected-error @+1 {{must end in a yield}}
    %0 = abele.loop 2(%x) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%y: tensor<f32>):
      "other.end"() : () -> ()
    }
    abele.return
  }
}

// -----

module attributes {abele.functional} {
  abele.stream d2h @s : tensor<f32>
  abele.graph @fusion_with_effect(%x: tensor<f32>) {
    %0 = abele.fusion map(%x) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%y: tensor<f32>):
      // expected-error @+1 {{has effects, so it cannot be fused}}
      abele.host_store @s, %y : tensor<f32>
      abele.yield %y : tensor<f32>
    }
    abele.return
  }
}

// -----

abele.graph @custom_setting() {
  // expected-error @+1 {{setting "k" must be an array of i64 or f64, or a string}}
  abele.custom_call effectful "f"() {k = 1 : i32} : () -> ()
  abele.return
}
