find_program(LIT_PROGRAM lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# Covers the MLIR files of every folder. LIT_FILTER in the environment picks some by name.
add_test(NAME lit
  COMMAND ${LIT_PROGRAM} --succinct --verbose ${PROJECT_SOURCE_DIR}/tests
          --param abele_tools=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
          --param llvm_tools=${LLVM_TOOLS_BINARY_DIR}
          --param output=${PROJECT_BINARY_DIR}/tests/lit)

abele_add_gtest(ir_test
  SOURCES access_test.cpp functionalise_test.cpp interpreter_test.cpp
  LIBRARIES abele_ir abele_mlir absl::strings)
