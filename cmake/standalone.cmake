# A second libabele.so, in lib/standalone, with MLIR, LLVM and lld inside it. It is linked from the
# objects of the first, and only for the wheel and the GPU bundle.

add_library(abele_standalone SHARED EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:abele> $<TARGET_OBJECTS:abele_opt>)
set_target_properties(abele_standalone PROPERTIES
  OUTPUT_NAME abele
  LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/standalone)
abele_export_own_symbols(abele_standalone)
target_link_options(abele_standalone PRIVATE
  LINKER:--build-id,--gc-sections,--as-needed,--strip-all)

# As files, since their targets would bring the shared MLIR and LLVM along. For the same reason
# LLVM's archives are found by name. The linker takes from them only what is used.
set(archives abele_ir abele_autodiff abele_passes lldELF lldCommon)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>")
file(GLOB llvm_archives
  ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libPolly*.a)
target_link_libraries(abele_standalone PRIVATE
  "$<LINK_GROUP:RESCAN,${archives},${llvm_archives}>"
  abele_format abele_training absl::statusor absl::strings ZLIB::ZLIB zstd Threads::Threads
  PUBLIC abele_runtime)
add_dependencies(abele_standalone abele)

add_executable(abele_standalone_opt EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/passes/abele_opt_main.cpp)
set_target_properties(abele_standalone_opt PROPERTIES
  OUTPUT_NAME abele-opt
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/standalone)
target_link_libraries(abele_standalone_opt PRIVATE abele_internal abele_standalone)
