# Checks that LIBRARY needs no part of the compiler and exports only Abele's own symbols.

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY} RESOLVED_DEPENDENCIES_VAR needed)
if(NOT needed MATCHES "libgomp")
  message(FATAL_ERROR "The dependencies of ${LIBRARY} lack libgomp: ${needed}")
endif()
list(FILTER needed INCLUDE REGEX "/llvm-[0-9]+/|/lib(LLVM|MLIR|omp|dnnl|mpi)[^/]*$")
if(needed)
  message(FATAL_ERROR "${LIBRARY} must not need ${needed}")
endif()

execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
                OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "parse_executable" OR symbols MATCHES "5abele6format")
  message(FATAL_ERROR "${LIBRARY} must export its interface, but not the generated format")
endif()
string(REPLACE "\n" ";" symbols "${symbols}")
list(FILTER symbols EXCLUDE REGEX "^_Z(T[ISV])?NK?5abele")
if(symbols)
  message(FATAL_ERROR "${LIBRARY} must not export ${symbols}")
endif()
