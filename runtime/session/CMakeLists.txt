target_sources(abele_runtime PRIVATE
  compiled_engine.cpp
  export_decoder.cpp
  export_encoder.cpp
  export_format.cpp
  gate.cpp
  load.cpp
  loaded_session.cpp
  manifest.cpp
  saving.cpp
  scopes.cpp
  session_base.cpp
  settings.cpp
  site.cpp
  state.cpp
  weights.cpp
  writes.cpp)
target_link_libraries(abele_runtime PRIVATE absl::inlined_vector ZLIB::ZLIB)
set_source_files_properties(export_decoder.cpp export_encoder.cpp TARGET_DIRECTORY abele_runtime
  PROPERTIES COMPILE_DEFINITIONS ABELE_VERSION="${PROJECT_VERSION}")
