add_executable(char_gpt flags.cpp main.cpp model.cpp sampler.cpp text.cpp)
target_link_libraries(char_gpt PRIVATE abele CLI11::CLI11)
# These only read flags or describe graphs. Optimising them would take longer than they ever run.
set_source_files_properties(flags.cpp main.cpp model.cpp sampler.cpp PROPERTIES COMPILE_OPTIONS -O0)
