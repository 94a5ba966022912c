// abele-job: runs a training job by SageMaker's contract for containers. See docs/jobs.md.

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "runtime/fail.h"
#include "runtime/job/commands.h"
#include "runtime/job/stop.h"

namespace abele::job {
namespace {

constexpr const char* kUsage = R"(Runs a training job by SageMaker's contract for containers.

Usage:
  abele-job train                    This host's part of the job in /opt/ml, or $SAGEMAKER_BASE_DIR
  abele-job local [OPTIONS] PROGRAM  A whole job in a folder; see abele-job local --help
)";

int dispatch(const Words& words) {
  const std::string command = words.empty() ? "" : words.front();
  const Words rest(words.begin() + (words.empty() ? 0 : 1), words.end());
  if (command == "train" && rest.empty()) return train();
  if (command == "local") return run_locally(rest);
  if (command == "rank" && !rest.empty()) return run_rank(rest);
  const bool wants_help = !words.empty() && (words.back() == "--help" || words.back() == "-h");
  std::fputs(kUsage, wants_help ? stdout : stderr);
  return wants_help ? EXIT_SUCCESS : 2;
}

}  // namespace
}  // namespace abele::job

int main(int argc, char** argv) {
  try {
    abele::job::catch_signals();
    return abele::job::dispatch({argv + 1, argv + argc});
  } catch (const abele::job::Stopped&) {
    return abele::job::kStopped;
  } catch (const std::exception& error) {
    abele::job::say(error.what());
    return EXIT_FAILURE;
  }
}
