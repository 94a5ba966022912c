#include "runtime/cpu/library_matmuls.h"

#include <algorithm>
#include <array>
#include <climits>
#include <exception>
#include <string>

#include <dlfcn.h>

#include "runtime/cpu/memory.h"
#include "runtime/fail.h"

namespace abele::runtime::cpu {
namespace {

// The loader's record, which stays right even if the runtime was found by a relative path and the
// working directory has changed since.
std::string runtime_folder() {
  Dl_info symbol{};
  void* library = nullptr;
  std::array<char, PATH_MAX> folder{};
  if (dladdr1(reinterpret_cast<void*>(runtime_folder), &symbol, &library, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(library, RTLD_DI_ORIGIN, folder.data()) != 0) {
    fail<RuntimeError>("cannot find the folder of Abele's runtime library");
  }
  return folder.data();
}

// It is never unloaded: oneDNN keeps thread-local state.
auto* load_plugin() {
  void* plugin = dlopen((runtime_folder() + "/libabele_onednn.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = plugin != nullptr ? dlsym(plugin, "abele_prepare_matmul") : nullptr;
  if (entry == nullptr) fail<RuntimeError>("this program needs the oneDNN plug-in: ", dlerror());
  return reinterpret_cast<decltype(abele_prepare_matmul)*>(entry);
}

template <typename Call>
void call_plugin(const MatmulShape& shape, const Call& call) {
  try {
    call();
  } catch (const std::exception& error) {
    fail<RuntimeError>("matmul: oneDNN failed on ", to_string({shape.batch, shape.m, shape.k}),
                       " times ", to_string({shape.batch, shape.k, shape.n}), ": ", error.what());
  }
}

std::unique_ptr<PreparedMatmul> prepare(const MatmulShape& shape) {
  if (std::min({shape.batch, shape.m, shape.n, shape.k}) == 0) return nullptr;
  static auto* const prepare_matmul = load_plugin();
  std::unique_ptr<PreparedMatmul> prepared;
  call_plugin(shape, [&] { prepare_matmul(shape, prepared); });
  return prepared;
}

}  // namespace

LibraryMatmuls::LibraryMatmuls(std::span<const MatmulShape> shapes, const Team& team)
    : shapes_(shapes), team_(team), prepared_(shapes.size()) {
  if (!shapes.empty()) prepare_for(team.size());
}

void LibraryMatmuls::run(std::size_t shape, const void* lhs, const void* rhs, void* result) {
  const MatmulShape& sizes = shapes_[shape];
  // The grant depends on where the caller is, so it is asked for each time. That takes a
  // microsecond or two, and only large matmuls come here.
  const int threads = team_.granted();
  if (threads != prepared_threads_) prepare_for(threads);
  if (!prepared_[shape]) {
    std::fill_n(static_cast<float*>(result), sizes.batch * sizes.m * sizes.n, 0.0F);
    return;
  }
  const LibraryThreads offered(threads);
  call_plugin(sizes, [&] { prepared_[shape]->run(lhs, rhs, result, scratch_.get()); });
}

void LibraryMatmuls::prepare_for(int threads) {
  const LibraryThreads offered(threads);
  // A failure below must not leave a mixture that counts as prepared.
  prepared_threads_ = 0;
  scratch_bytes_ = 0;
  std::ranges::transform(shapes_, prepared_.begin(), prepare);
  for (const auto& matmul : prepared_) {
    if (matmul) scratch_bytes_ = std::max(scratch_bytes_, matmul->scratch_bytes());
  }
  scratch_ = map_memory(scratch_bytes_);
  prepared_threads_ = threads;
}

}  // namespace abele::runtime::cpu
