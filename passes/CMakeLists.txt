add_library(abele_passes STATIC
  backend.cpp build_id.cpp compile.cpp dtypes.cpp format_fields.cpp library_commands.cpp
  pipeline.cpp serialise.cpp work.cpp)
abele_use_mlir(abele_passes)
target_link_libraries(abele_passes PRIVATE abele_ir abele_format)
# For the numbers in abele/dtype.h. The compiler links nothing else of the runtime.
target_include_directories(abele_passes PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
# The code cache tells builds of the compiler apart by this.
target_link_options(abele_passes INTERFACE LINKER:--build-id)

add_subdirectory(graph)
add_subdirectory(fusion)
add_subdirectory(memory)
add_subdirectory(codegen)
add_subdirectory(cpu)
add_subdirectory(cuda)

add_library(abele_opt OBJECT abele_opt.cpp)
abele_use_mlir(abele_opt)
target_link_libraries(abele_opt PRIVATE abele_headers abele_ir abele_passes)
add_executable(abele-opt abele_opt_main.cpp)
target_link_libraries(abele-opt PRIVATE abele_headers abele_internal abele_opt)
