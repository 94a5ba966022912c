add_library(abele SHARED
  ambiguity.cpp
  autodiff.cpp
  call_site.cpp
  current.cpp
  dot.cpp
  fp8_utils.cpp
  function_transforms.cpp
  grad_graph_info.cpp
  graph.cpp
  host_data.cpp
  ir.cpp
  ir_state.cpp
  lifted_graph.cpp
  lifting.cpp
  op_builder.cpp
  ops/attention.cpp
  ops/call.cpp
  ops/call_builder.cpp
  ops/collectives.cpp
  ops/conditional.cpp
  ops/convolution.cpp
  ops/custom_call.cpp
  ops/arithmetic.cpp
  ops/arrays.cpp
  ops/eigh.cpp
  ops/einsum.cpp
  ops/indexed.cpp
  ops/slice.cpp
  ops/sort.cpp
  ops/subscript.cpp
  ops/unary.cpp
  ops/elementwise.cpp
  ops/factor.cpp
  ops/float8.cpp
  ops/interpolate.cpp
  ops/io.cpp
  ops/linear.cpp
  ops/loop_while.cpp
  ops/loss.cpp
  ops/normalisation.cpp
  ops/pooling.cpp
  ops/print.cpp
  ops/random.cpp
  ops/reduce.cpp
  ops/remote.cpp
  ops/roi_align.cpp
  ops/scan.cpp
  ops/shape.cpp
  ops/var_updates.cpp
  ops/while_loop.cpp
  ops/window.cpp
  remote_buffer.cpp
  replica_grouping.cpp
  snapshot.cpp
  streams.cpp
  tensor.cpp
  types.cpp
  variable.cpp)
abele_use_mlir(abele)
abele_export_own_symbols(abele)
target_include_directories(abele PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(abele PUBLIC abele_runtime PRIVATE abele_ir abele_autodiff abele_format abele_passes)

if(TARGET abele_cuda)
  add_dependencies(abele abele_cuda)
endif()

add_subdirectory(session)
add_subdirectory(nn)
add_subdirectory(optim)
add_subdirectory(train)
include(${PROJECT_SOURCE_DIR}/cmake/standalone.cmake)
if(ABELE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
