target_sources(abele_passes PRIVATE
  code_cache.cpp
  linker.cpp
  llvm_lowering.cpp
  machine_code.cpp
  object_code.cpp
  target.cpp)
target_link_libraries(abele_passes PRIVATE lldELF lldCommon Threads::Threads)
