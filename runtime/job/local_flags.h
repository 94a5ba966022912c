#pragma once

#include <filesystem>
#include <string>

#include "runtime/job/child.h"

namespace abele::job {

struct LocalFlags {
  std::string program;
  /// What fills the code folder. By default, the program's file alone.
  std::string source;
  std::filesystem::path folder = "job";
  int hosts = 1;
  int processes_per_host = 1;
  bool resumes = false;
  Variables channels;
  Variables hyperparameters;
};

/// Exits after --help, and with status 2 after a mistake.
LocalFlags parse_local_flags(const Words& arguments);

}  // namespace abele::job
