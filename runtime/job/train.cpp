#include <cstdlib>
#include <exception>
#include <system_error>

#include "runtime/fail.h"
#include "runtime/job/cluster.h"
#include "runtime/job/code.h"
#include "runtime/job/commands.h"
#include "runtime/job/host.h"
#include "runtime/job/outcome.h"
#include "runtime/job/sources.h"
#include "runtime/job/stop.h"
#include "runtime/job/variables.h"

namespace abele::job {
namespace {

void run_job(const Layout& layout) {
  if (std::filesystem::is_directory(layout.base)) {
    for (const auto& folder : {layout.model, layout.output_data, layout.intermediate}) {
      std::filesystem::create_directories(folder);
    }
    clear_outcome(layout);
  }
  const Config config = read_config(layout);
  const Cluster cluster(config);
  fetch_sources(config);
  const Command program = prepare_program(config, user_variables(config, cluster));
  throw_if_stopped();
  const Result result = run_ranks(cluster, program);
  // A program may still fail as it stops, as on a full disk.
  if (result.status == 0 || result.status == kStopped) throw_if_stopped();
  // The platform's signals do not reach all hosts at once, and the ranks agree to stop at the
  // first.
  if (result.status == kStopped && cluster.hosts() > 1) throw Stopped();
  const bool has_failed = result.status != 0 || std::filesystem::exists(layout.output / "failure");
  if (has_failed) throw UserFailure("ExecuteUserScriptError", program.words, result);
  write_success(layout);
}

}  // namespace

int train() {
  const Layout layout = Layout::of_this_host();
  try {
    run_job(layout);
    return EXIT_SUCCESS;
  } catch (const UserFailure& failure) {
    write_failure(layout, failure.what());
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    write_failure(layout, join("Framework Error: ", error.what()));
    const auto* of_system = dynamic_cast<const std::system_error*>(&error);
    return of_system != nullptr && of_system->code() ? of_system->code().value() : EXIT_FAILURE;
  }
}

}  // namespace abele::job
