# The harness keeps MLIR out of the tests themselves.
add_library(kernel_harness STATIC kernel_harness.cpp)
abele_use_mlir(kernel_harness)
target_link_libraries(kernel_harness PRIVATE abele_passes abele_ir ${CMAKE_DL_LIBS})

abele_add_gtest(codegen_test
  SOURCES elementary_test.cpp elementwise_test.cpp machine_code_test.cpp
  LIBRARIES kernel_harness absl::statusor)
# This one can try every float32, and then spends its time in its own loops.
set_source_files_properties(elementary_test.cpp PROPERTIES COMPILE_OPTIONS -O2)
