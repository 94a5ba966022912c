#pragma once

#include <vector>

#include "runtime/job/config.h"

namespace abele::job {

/// Writes model.tar.gz and output.tar.gz beside the shared model. The second has one outcome.
void pack_results(const Layout& shared, const std::vector<Layout>& hosts);

}  // namespace abele::job
