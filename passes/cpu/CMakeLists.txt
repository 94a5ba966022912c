target_sources(abele_passes PRIVATE
  choose_library.cpp
  code_cache.cpp
  contraction_emitter.cpp
  emit_kernels.cpp
  indexed_emitter.cpp
  kernel.cpp
  linker.cpp
  llvm_lowering.cpp
  machine_code.cpp
  map_emitter.cpp
  object_code.cpp
  packing.cpp
  prepare_matmuls.cpp
  row_emitter.cpp
  sort_emitter.cpp
  target.cpp
  tiling.cpp)
target_link_libraries(abele_passes PRIVATE lldELF lldCommon Threads::Threads)
