# Helpers that define Abele's targets.

# Sources include each other by their path from the root; generated files mirror that layout.
add_library(abele_internal INTERFACE)
target_include_directories(abele_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(abele_internal SYSTEM INTERFACE ${PROJECT_BINARY_DIR})

# Lets a target include MLIR and the dialect, through the precompiled header.
function(abele_use_mlir target)
  target_link_libraries(${target} PRIVATE abele_internal abele_mlir)
  target_precompile_headers(${target} REUSE_FROM abele_ir)
  # CMake's <target>_EXPORTS macro would differ from the precompiled header's definitions.
  set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
  # So would the -fPIE that it gives to programs.
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# Keeps the symbols of a shared library's dependencies out of its interface.
function(abele_export_own_symbols target)
  set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  # The sanitizers' runtime is in the program, not in the library.
  if(NOT ABELE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# Adds the code of Protocol Buffers formats, given by their paths in the current folder, to a target.
function(abele_add_protos target)
  foreach(proto ${ARGN})
    string(REGEX REPLACE "proto$" "pb" stem ${CMAKE_CURRENT_BINARY_DIR}/${proto})
    add_custom_command(
      OUTPUT ${stem}.h ${stem}.cc
      COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${proto}
      DEPENDS ${proto}
      COMMENT "Generating the code of ${proto}")
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  endforeach()
  target_link_libraries(${target} PUBLIC abele_internal protobuf::libprotobuf-lite)
endfunction()
