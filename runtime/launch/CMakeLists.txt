# It links neither MPI nor the runtime, whose libgomp may bind a process to a core as it loads.
add_executable(abele-launch flags.cpp instance.cpp main.cpp mpirun.cpp process.cpp)
target_include_directories(abele-launch PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(abele-launch PRIVATE
  abele_internal absl::function_ref absl::strings CLI11::CLI11)
target_link_options(abele-launch PRIVATE LINKER:--as-needed)
# CLI11 is all templates. Optimising it would take far longer than it ever runs.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)

set(poprun ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/poprun)
add_custom_command(TARGET abele-launch POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink abele-launch ${poprun})
