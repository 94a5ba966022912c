#pragma once

#include <cstdint>
#include <ios>
#include <span>
#include <string>

#include "abele/abele.h"
#include "dataset.h"
#include "flags.h"
#include "generator.h"
#include "network.h"

// The host's side of training and testing. A step takes one batch for each replica.
namespace mnist {

struct Datasets {
  Dataset training;
  Dataset test;
};

Datasets load_datasets(const Flags& flags, std::int64_t replicas = 1);

/// Runs the epochs, and prints a line for each.
void train(const abele::Session& session, const Training& training, const Dataset& dataset,
           Generator& generator, const Flags& flags);

/// Prints the share of the samples in whole steps whose label gets the highest score.
void test(const abele::Session& session, const Evaluation& evaluation, const Dataset& dataset);

/// One to a line. Throws FileError if that fails.
void write_numbers(const std::string& path, std::span<const float> numbers,
                   std::ios::openmode mode);

}  // namespace mnist
