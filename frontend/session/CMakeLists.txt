target_sources(abele PRIVATE
  catalog.cpp
  compile.cpp
  reference_engine.cpp
  scale_checks.cpp
  session.cpp
  user_cache.cpp)
target_link_libraries(abele PRIVATE absl::cleanup absl::inlined_vector absl::strings)
