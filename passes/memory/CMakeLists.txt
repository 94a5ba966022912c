target_sources(abele_passes PRIVATE
  buffers.cpp
  copies.cpp
  frame_layout.cpp
  lifetimes.cpp
  plan_memory.cpp
  schedule.cpp
  ../serialise.cpp)
target_link_libraries(abele_passes PRIVATE abele_format)
# For the numbers in abele/dtype.h. The compiler links nothing else of the runtime.
target_include_directories(abele_passes PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
