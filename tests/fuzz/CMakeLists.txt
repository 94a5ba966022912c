if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

# A libFuzzer program, built only by `./run fuzz`. It has its own copy of the reader's sources.
function(abele_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE abele_internal abele_runtime)
  set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzz_${name} PRIVATE ${checks} -O1 -gline-tables-only)
  target_link_options(fuzz_${name} PRIVATE ${checks})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

abele_add_fuzzer(safetensors runtime/files/json.cpp runtime/files/safetensors.cpp)
target_link_libraries(fuzz_safetensors PRIVATE absl::function_ref absl::strings nlohmann_json::nlohmann_json)

abele_add_fuzzer(idx examples/mnist/idx.cpp)
target_link_libraries(fuzz_idx PRIVATE ZLIB::ZLIB)

abele_add_fuzzer(npy runtime/run/npy.cpp runtime/host_array.cpp runtime/shape.cpp runtime/strided.cpp
  runtime/file_memory.cpp)
target_link_libraries(fuzz_npy PRIVATE absl::cleanup absl::function_ref absl::strings)

# Its seeds are compiled programs with their machine code taken out.
set(executable_reader
  runtime/decode.cpp runtime/dtype.cpp runtime/executable.cpp runtime/explain.cpp runtime/print.cpp
  runtime/replicas/collective.cpp runtime/replicas/combine.cpp runtime/replicas/grouping.cpp
  runtime/shape.cpp)
abele_add_fuzzer(executable ${executable_reader})
target_link_libraries(fuzz_executable PRIVATE abele_format absl::str_format absl::strings)

abele_add_fuzzer(export ${executable_reader} runtime/files/json.cpp runtime/files/safetensors.cpp
  runtime/session/export_decoder.cpp runtime/session/export_format.cpp)
target_compile_definitions(fuzz_export PRIVATE ABELE_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuzz_export PRIVATE
  abele_format absl::function_ref absl::str_format absl::strings nlohmann_json::nlohmann_json ZLIB::ZLIB)
