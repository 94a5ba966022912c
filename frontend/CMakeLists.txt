add_library(abele SHARED
  autodiff.cpp
  call_site.cpp
  current.cpp
  grad_graph_info.cpp
  graph.cpp
  host_data.cpp
  ir.cpp
  ir_state.cpp
  op_builder.cpp
  ops/call.cpp
  ops/elementwise.cpp
  ops/factor.cpp
  ops/io.cpp
  ops/linear.cpp
  ops/loss.cpp
  ops/reduce.cpp
  ops/shape.cpp
  ops/var_updates.cpp
  snapshot.cpp
  streams.cpp
  tensor.cpp
  types.cpp)
abele_use_mlir(abele)
abele_export_own_symbols(abele)
target_include_directories(abele PUBLIC include)
target_link_libraries(abele PUBLIC abele_runtime PRIVATE abele_ir abele_autodiff abele_passes)

add_subdirectory(session)
if(ABELE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
