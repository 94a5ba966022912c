#include "runtime/launch/flags.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>

#include <CLI/CLI.hpp>

#include "abele/replication.h"
#include "runtime/fail.h"
#include "runtime/parse_number.h"
#include "runtime/whole_number_flag.h"

namespace abele::launch {
namespace {

CLI::Validator whole_number(std::int64_t least) {
  return whole_number_flag(least, Replication::kMaxTotal);
}

std::string check_seconds(const std::string& text) {
  const std::optional value = runtime::parse_number<double>(text);
  if (value && *value > 0 && std::isfinite(*value)) return {};
  return join("'", text, "' is not a positive number of seconds");
}

// To ssh, a leading dash would start a flag. To mpirun, a colon would start a count.
std::string check_host(const std::string& text) {
  if (!text.empty() && text[0] != '-' && text.find_first_of(": ") == std::string::npos) return {};
  return join("'", text, "' is not the name or the IPv4 address of a host");
}

// Moves the command to `command`, so that CLI11 never sees a word of it.
Words separate_flags(const CLI::App& app, const Words& arguments, Words& command) {
  Words flags;
  auto word = arguments.begin();
  while (word != arguments.end() && word->starts_with('-')) {
    const std::string& flag = *word++;
    if (flag == "--") break;
    const std::size_t equals = flag.find('=');
    const std::string name = flag.substr(0, equals);
    const CLI::Option* option = app.get_option_no_throw(name);
    if (option == nullptr || option->get_items_expected_min() == 0) {
      flags.push_back(flag);
    } else if (equals != std::string::npos) {
      // As two words, since CLI11 takes the next word for the value if this one is empty.
      flags.insert(flags.end(), {name, flag.substr(equals + 1)});
    } else {
      flags.push_back(flag);
      if (word != arguments.end()) flags.push_back(*word++);
    }
  }
  command.assign(word, arguments.end());
  return flags;
}

template <typename... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail<CLI::ValidationError>(parts...);
}

void complete(Flags& flags) {
  const auto hosts = std::ssize(flags.hosts);
  if (flags.instances == 0) flags.instances = std::max<std::int64_t>(hosts, 1);
  if (flags.replicas == 0) flags.replicas = flags.instances;

  require(!flags.command.empty(), "there is no command to run");
  require(flags.replicas % flags.instances == 0, flags.replicas,
          " replicas cannot be divided among ", flags.instances, " instances");
  require(flags.replicas / flags.instances <= Replication::kMaxLocal,
          "an instance can have at most ", Replication::kMaxLocal, " replicas");
  require(flags.instances >= hosts, hosts, " hosts need at least as many instances");
  for (const std::int64_t rank : flags.shown_ranks) {
    require(rank < flags.instances, "--only-output-from-instance: there is no instance ", rank,
            " among ", flags.instances);
  }
}

// A flag that takes one word each time, and may be repeated.
template <typename Value>
CLI::Option* add_list(CLI::App& app, const std::string& names, std::vector<Value>& values,
                      const std::string& help) {
  return app.add_option(names, values, help)->allow_extra_args(false)->take_all();
}

}  // namespace

Flags parse_flags(const Words& arguments) {
  Flags flags;
  Words global_arguments;
  Words local_arguments;
  CLI::App app("Runs a command as the processes, or instances, of one job.", "abele-launch");
  app.footer("The first word that is no flag starts the command, which gets all that follows.");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return join("abele-launch: ", error.what(), "\nSee abele-launch --help.\n");
  });
  app.option_defaults()->take_last();

  app.add_option("--num-replicas", flags.replicas, "Replicas in all; by default one per instance")
      ->transform(whole_number(1));
  app.add_option("--num-instances", flags.instances, "Processes; by default one per host")
      ->transform(whole_number(1));
  add_list(app, "-H,--hosts,--host", flags.hosts, "Where to run, such as a,b; by default here")
      ->delimiter(',')
      ->check(check_host);
  app.add_option("--timeout", flags.timeout, "How long a replica waits for another; by default 600")
      ->type_name("SECONDS")
      ->check(check_seconds);
  add_list(app, "--only-output-from-instance", flags.shown_ranks,
           "Hide the output of the others, except the errors of one that fails")
      ->delimiter(',')
      ->transform(whole_number(0));
  add_list(app, "--mpi-global-args", global_arguments, "Flags for mpirun");
  add_list(app, "--mpi-local-args", local_arguments, "Flags for mpirun that follow those");
  app.add_flag("-v,--verbose", flags.verbose, "Print mpirun's command line");

  app.option_defaults()->group("Accepted for poprun's sake");
  app.add_option("--ipus-per-replica", flags.ipus_per_replica, "Only reported by popdist")
      ->transform(whole_number(1));
  for (const char* name :
       {"--vipu-partition", "--update-partition", "--remove-partition", "--print-topology"}) {
    app.add_option(name)->description("Ignored")->type_name("TEXT");
  }

  try {
    const Words words = separate_flags(app, arguments, flags.command);
    app.parse(Words(words.rbegin(), words.rend()));
    complete(flags);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  for (const Words& texts : {global_arguments, local_arguments}) {
    for (const std::string& text : texts) {
      std::ranges::copy(CLI::detail::split_up(text), std::back_inserter(flags.mpirun_arguments));
    }
  }
  return flags;
}

}  // namespace abele::launch
