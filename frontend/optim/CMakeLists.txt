target_sources(abele_training PRIVATE optimizer.cpp rules.cpp schedules.cpp step.cpp tally.cpp)
