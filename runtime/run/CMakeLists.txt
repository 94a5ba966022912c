add_executable(abele-run execute.cpp flags.cpp inspect.cpp main.cpp npy.cpp stream_files.cpp)
target_link_libraries(abele-run PRIVATE
  abele_internal abele_runtime absl::str_format absl::strings CLI11::CLI11)
target_link_options(abele-run PRIVATE LINKER:--as-needed)
# CLI11 is all templates. Optimising it would take far longer than it ever runs.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
