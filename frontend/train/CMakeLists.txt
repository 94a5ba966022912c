add_library(abele_events STATIC)
abele_add_protos(abele_events event.proto)
target_link_libraries(abele_training PRIVATE abele_events)

target_sources(abele_training PRIVATE
  checkpoint_file.cpp
  data.cpp
  early_stopping.cpp
  event_log.cpp
  fit.cpp
  loader.cpp
  log_folder.cpp
  model_checkpoint.cpp
  name_template.cpp
  peers.cpp
  preparation.cpp
  programs.cpp
  progress_bar.cpp
  reader.cpp
  restoring.cpp
  resumption.cpp
  trainer.cpp
  validation.cpp)
