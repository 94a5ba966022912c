# These programs only describe a graph, so optimising them would gain nothing.
add_compile_options(-O0)

add_library(guide_check OBJECT check.cpp)
target_link_libraries(guide_check PUBLIC abele)
target_precompile_headers(guide_check PRIVATE <abele/abele.h>)

foreach(name
    autodiff
    basic_graph
    call_with_info
    code_loading
    code_loading_nested
    create_multi_graphs_from_same_func
    custom_op
    distributed_rts_complex_example
    distributed_rts_simple_example
    distributed_rts_simple_example_manual_remote_buffer
    distributed_simple_example
    float8_inference
    in_sequence
    multi_call_graph_input
    nested_session_contexts
    remote_rts_var
    remote_variable
    remote_variable_replica_grouped
    repeat_graph_0
    repeat_graph_1
    repeat_graph_2
    replication
    rts_var
    simple_addition
    tensor_addition
    tensor_get_write
    tensor_get_write_adv)
  add_executable(guide_${name} ${name}.cpp)
  target_link_libraries(guide_${name} PRIVATE guide_check)
  target_precompile_headers(guide_${name} REUSE_FROM guide_check)
  set_target_properties(guide_${name} PROPERTIES OUTPUT_NAME ${name})
  # The -fPIE that CMake gives to programs would differ from the precompiled header's -fPIC.
  set_target_properties(guide_${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(guide_${name} PRIVATE -fPIC)
endforeach()

add_library(guide_kernel OBJECT decayed_sum.c)
target_link_libraries(guide_kernel PRIVATE abele_headers)
target_link_libraries(guide_custom_op PRIVATE guide_kernel)
