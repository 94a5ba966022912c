target_sources(abele PRIVATE
  catalog.cpp
  compiled_engine.cpp
  gate.cpp
  profile_scope.cpp
  reference_engine.cpp
  scale_checks.cpp
  session.cpp
  settings.cpp
  state.cpp
  user_cache.cpp
  weights.cpp)
target_link_libraries(abele PRIVATE absl::cleanup absl::strings)
