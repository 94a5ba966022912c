#include "frontend/train/validation.h"

#include <utility>

#include "frontend/train/loader.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

void require_size(std::int64_t size, std::unique_ptr<Programs>& programs, Location where) {
  if (programs->recipe().validation_sizes.contains(size)) return;
  Recipe recipe = programs->recipe();
  recipe.validation_sizes.insert(size);
  // The old Session goes first, since the device may have no room for two.
  programs->download();
  programs.reset();
  programs = std::make_unique<Programs>(std::move(recipe), where);
}

}  // namespace

void plan_validation(const Data& data, const Reader& reader, Recipe& recipe) {
  const std::int64_t batch = data.options().batch_size;
  const std::int64_t samples = data.size().value_or(batch);
  if (samples == 0) fail<ValueError>("the validation data has no sample");
  recipe.validation_specs = reader.specs();
  if (samples >= batch) recipe.validation_sizes.insert(batch);
  if (samples % batch != 0) recipe.validation_sizes.insert(samples % batch);
}

Metrics validate(const Data& data, std::unique_ptr<Reader> reader,
                 std::unique_ptr<Programs>& programs, const std::function<void()>& after_round,
                 const std::function<void()>& while_waiting, Location where) {
  if (reader->specs() != programs->recipe().validation_specs) {
    fail<ValueError>("the validation samples are ", describe(reader->specs()), ", but were ",
                     describe(programs->recipe().validation_specs));
  }
  const std::int64_t batch = data.options().batch_size;
  const std::int64_t samples = batch * programs->recipe().replication.total;
  Loader loader(std::move(reader), {samples, 0, samples, /*keeps_short=*/true}, data);
  Metrics sums;
  double weight = 0;
  while (const std::optional<Round> round = loader.next(while_waiting)) {
    const std::int64_t whole = round->filled / batch;
    if (whole > 0) weight += programs->validate(round->arrays, 0, batch, whole, sums);
    if (const std::int64_t rest = round->filled % batch; rest > 0) {
      require_size(rest, programs, where);
      weight += programs->validate(round->arrays, whole * batch, rest, 1, sums);
    }
    after_round();
  }
  for (auto& [name, sum] : sums) sum /= weight;
  return sums;
}

}  // namespace abele::train::detail
