# Each folder adds its own sources.
add_library(abele_passes STATIC)
abele_use_mlir(abele_passes)
target_link_libraries(abele_passes PRIVATE abele_ir)

add_subdirectory(graph)
add_subdirectory(fusion)
add_subdirectory(memory)
add_subdirectory(codegen)
add_subdirectory(cpu)
target_sources(abele_passes PRIVATE pipeline.cpp)
