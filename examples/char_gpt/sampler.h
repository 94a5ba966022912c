#pragma once

#include <cstdint>
#include <optional>

#include "abele/session.h"
#include "model.h"

namespace char_gpt {

/// Continues a text. Each run reads one token, and adds its keys and values to the caches in place.
class Sampler {
 public:
  /// At a temperature of 0, it always takes the likeliest.
  Sampler(const Gpt& model, double temperature, std::uint32_t seed,
          const abele::SessionOptions& options);

  /// Reads a token, and draws the one after it. When the context is full, it forgets the older
  /// half.
  std::int32_t follow(std::int32_t token);

 private:
  struct Streams {
    abele::HostToDeviceStream token;
    abele::HostToDeviceStream position;
    abele::DeviceToHostStream next;
  };

  static Streams build(const abele::Ir& ir, const Gpt& model, double temperature,
                       std::uint32_t seed);

  abele::Ir ir_;
  Streams streams_;
  abele::Session session_;
  std::int64_t context_;
  /// Those whose keys and values are in the caches.
  Tokens window_;
};

}  // namespace char_gpt
