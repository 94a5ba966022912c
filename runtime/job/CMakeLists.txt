# Like abele-launch, it does not link the runtime, whose libgomp may bind it to a core.
add_executable(abele-job
  ../files/draft_file.cpp
  ../files/json.cpp
  channel.cpp
  child.cpp
  cluster.cpp
  code.cpp
  config.cpp
  error_tail.cpp
  host.cpp
  local.cpp
  local_archives.cpp
  local_flags.cpp
  main.cpp
  outcome.cpp
  python_text.cpp
  rank.cpp
  run.cpp
  sources.cpp
  stop.cpp
  train.cpp
  variables.cpp)
target_link_libraries(abele-job PRIVATE
  abele_headers abele_internal absl::strings CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(abele-job PRIVATE LINKER:--as-needed)
# It mostly waits, and optimising its templates would take longer than they ever run.
target_compile_options(abele-job PRIVATE -O0)
add_dependencies(abele-job abele-launch)
