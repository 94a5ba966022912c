target_sources(abele_training PRIVATE lora_pro.cpp optimizer.cpp rules.cpp schedules.cpp step.cpp tally.cpp)
