file(GLOB definitions CONFIGURE_DEPENDS *.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE tablegen_includes)

function(abele_tablegen output input generator)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${MLIR_TBLGEN} ${generator} --write-if-changed -I${PROJECT_SOURCE_DIR}
            ${tablegen_includes} ${CMAKE_CURRENT_SOURCE_DIR}/${input} -o ${output}
    DEPENDS ${definitions})
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()

abele_tablegen(dialect.h.inc dialect.td -gen-dialect-decls)
abele_tablegen(dialect.cpp.inc dialect.td -gen-dialect-defs)
abele_tablegen(enums.h.inc dialect.td -gen-enum-decls)
abele_tablegen(enums.cpp.inc dialect.td -gen-enum-defs)
abele_tablegen(attributes.h.inc dialect.td -gen-attrdef-decls)
abele_tablegen(attributes.cpp.inc dialect.td -gen-attrdef-defs)
abele_tablegen(interfaces.h.inc interfaces.td -gen-op-interface-decls)
abele_tablegen(interfaces.cpp.inc interfaces.td -gen-op-interface-defs)
abele_tablegen(ops.h.inc ops.td -gen-op-decls)
abele_tablegen(ops.cpp.inc ops.td -gen-op-defs)

add_library(abele_ir STATIC
  ${generated}
  access.cpp
  attention_ops.cpp
  builder.cpp
  collective_ops.cpp
  constant_op.cpp
  contents.cpp
  decompose.cpp
  dialect.cpp
  functionalise.cpp
  graph_op.cpp
  interpreter.cpp
  invocation.cpp
  normal_distribution.cpp
  program_ops.cpp
  reference/array.cpp
  reference/collective.cpp
  reference/indexed.cpp
  reference/layout.cpp
  reference/primitives.cpp
  reference/tensor.cpp
  tensor_ops.cpp
  write_analysis.cpp)
target_link_libraries(abele_ir PRIVATE abele_internal abele_mlir)
target_precompile_headers(abele_ir PRIVATE precompiled.h)
