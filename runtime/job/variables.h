#pragma once

#include "runtime/job/child.h"
#include "runtime/job/cluster.h"
#include "runtime/job/config.h"

// What the user's program is told.
namespace abele::job {

/// Two for each hyperparameter.
Words user_arguments(const Config& config);

/// This process's own, with the contract's.
Variables user_variables(const Config& config, const Cluster& cluster);

/// The program's name without ".py".
std::string module_name(const Config& config);

}  // namespace abele::job
