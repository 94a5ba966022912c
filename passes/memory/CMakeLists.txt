target_sources(abele_passes PRIVATE
  buffers.cpp
  copies.cpp
  frame_layout.cpp
  lifetimes.cpp
  plan_code.cpp
  plan_memory.cpp
  schedule.cpp)
