# The formats, of which the compiler and the runtime each link a copy.
add_library(abele_format STATIC)
abele_add_protos(abele_format format/executable.proto format/export.proto)

# The public headers alone, for code that links nothing of Abele.
add_library(abele_headers INTERFACE)
target_include_directories(abele_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_library(abele_runtime SHARED
  code_loader.cpp
  cpu/code_unit.cpp
  cpu/cores.cpp
  cpu/device.cpp
  cpu/features.cpp
  cpu/library_calls.cpp
  cpu/memory.cpp
  cpu/team.cpp
  cuda/gpus.cpp
  custom/caller.cpp
  custom/registry.cpp
  decode.cpp
  dtype.cpp
  executable.cpp
  executor.cpp
  explain.cpp
  file_memory.cpp
  files/draft_file.cpp
  files/json.cpp
  files/mapped_file.cpp
  files/safetensors.cpp
  files/shards.cpp
  files/tensor_file.cpp
  fork.cpp
  host_array.cpp
  location.cpp
  names.cpp
  plugin_loader.cpp
  print.cpp
  profile_table.cpp
  profile_trace.cpp
  profiler.cpp
  queue.cpp
  replicas/assembly.cpp
  replicas/attendance.cpp
  replicas/collective.cpp
  replicas/combine.cpp
  replicas/communicator.cpp
  replicas/crew.cpp
  replicas/exchange.cpp
  replicas/grouping.cpp
  replicas/job.cpp
  replicas/replica_stores.cpp
  replicas/replication.cpp
  replicas/world.cpp
  shape.cpp
  status.cpp
  stop_check.cpp
  strided.cpp
  transfers.cpp
  variable_store.cpp)
target_link_libraries(abele_runtime PUBLIC abele_headers)
target_link_libraries(abele_runtime PRIVATE
  abele_internal abele_format absl::cleanup absl::function_ref absl::status absl::statusor
  absl::str_format absl::strings nlohmann_json::nlohmann_json Threads::Threads ${GOMP_LIBRARY}
  ${CMAKE_DL_LIBS})
abele_export_own_symbols(abele_runtime)
# Abseil names some thirty libraries, of which a shipped program should need only a few.
target_link_options(abele_runtime PRIVATE LINKER:--as-needed)

add_subdirectory(session)
add_subdirectory(cpu/onednn)
add_dependencies(abele_runtime abele_onednn)
add_subdirectory(replicas/mpi)
add_subdirectory(cuda)
add_subdirectory(job)
add_subdirectory(launch)
add_subdirectory(run)
