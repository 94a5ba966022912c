# Layers, optimizers and the Trainer. They see no MLIR, and so use only the public graph API.
add_library(abele_training OBJECT
  attention.cpp
  gradients.cpp
  host_function.cpp
  init.cpp
  layers.cpp
  linear.cpp
  link.cpp
  lora.cpp
  mode.cpp
  module.cpp
  norms.cpp
  parameter.cpp
  placement.cpp
  quantise.cpp
  recurrent.cpp
  stored_models.cpp)
target_include_directories(abele_training PRIVATE ../include)
target_link_libraries(abele_training PRIVATE
  abele_internal abele_runtime absl::function_ref absl::str_format absl::strings
  nlohmann_json::nlohmann_json protobuf::libprotobuf-lite ZLIB::ZLIB)
target_link_libraries(abele PRIVATE abele_training)
