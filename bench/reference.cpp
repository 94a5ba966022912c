// Measures what this machine can do without Abele, and prints one number. reference.py runs it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>
#include <sys/mman.h>

namespace {

constexpr const char* kUsage = R"(usage:
  bench-reference fma THREADS     float32 operations a second
  bench-reference read THREADS    bytes a second, from memory
  bench-reference onednn SECONDS M K N BATCH LHS_TRANSPOSED RHS_TRANSPOSED
                                  seconds a call, in each of three ways)";

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

// Enough independent sums to keep every FMA unit busy, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

template <typename Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// A ceiling is the best that was seen, since whatever else runs can only slow a trial down.
template <typename Work>
double least_seconds_on_threads(int threads, int trials, const Work& work) {
  std::vector<double> times(trials);
  for (double& time : times) {
    time = seconds_of([&] {
      std::vector<std::jthread> team;
      team.reserve(threads);
      for (int thread = 0; thread < threads; ++thread) team.emplace_back(work, thread);
    });
  }
  return std::ranges::min(times);
}

// Makes the compiler compute `value`. Taking a whole vector also stops Clang from halving them.
void keep(Vector value) { [[maybe_unused]] const volatile Vector kept = value; }

double fma_flops_per_second(int threads) {
  constexpr int kTrips = 5'000'000;
  const double seconds = least_seconds_on_threads(threads, 30, [](int) {
    const volatile float unknown = 0.5F;
    const Vector half = Vector{} + unknown;
    std::array<Vector, kChains> sums;
    for (Vector& sum : sums) sum = Vector{} + unknown;
    for (int trip = 0; trip < kTrips; ++trip) {
#pragma GCC unroll 32
      for (Vector& sum : sums) sum = sum * half + half;
    }
    for (const Vector& sum : sums) keep(sum);
  });
  return 2.0 * kLanes * kChains * kTrips * threads / seconds;
}

template <int kStreams>
double read_bytes_per_second(const Vector* data, std::size_t count, int threads) {
  // An odd length keeps the streams out of each other's cache sets.
  const std::size_t length = (count / threads / kStreams - 1031) | 1;
  const double seconds = least_seconds_on_threads(threads, 4, [&](int thread) {
    const Vector* share = data + thread * kStreams * length;
    std::array<Vector, kStreams> sums{};
    for (std::size_t i = 0; i < length; ++i) {
#pragma GCC unroll 32
      for (int stream = 0; stream < kStreams; ++stream) sums[stream] += share[stream * length + i];
    }
    for (const Vector& sum : sums) keep(sum);
  });
  return static_cast<double>(sizeof(Vector) * length * kStreams * threads) / seconds;
}

double read_bytes_per_second(int threads) {
  // Several times the largest caches.
  constexpr std::size_t kBytes = std::size_t{1} << 30;
  constexpr std::size_t kCount = kBytes / sizeof(Vector);
  void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::runtime_error("no memory to read");
  madvise(pages, kBytes, MADV_HUGEPAGE);
  auto* data = static_cast<Vector*>(pages);
  std::fill_n(data, kCount, Vector{} + 1);
  // How many streams a core needs to keep the memory busy depends on its prefetchers.
  const double best = std::max({read_bytes_per_second<1>(data, kCount, threads),
                                read_bytes_per_second<2>(data, kCount, threads),
                                read_bytes_per_second<4>(data, kCount, threads),
                                read_bytes_per_second<8>(data, kCount, threads)});
  munmap(pages, kBytes);
  return best;
}

// As measure.py times a step.
template <typename Work>
double median_seconds(double seconds, const Work& work) {
  std::vector<double> times;
  for (const double budget : {seconds / 4, seconds}) {
    times.clear();
    double spent = 0;
    while (spent < budget || times.size() < 5) spent += times.emplace_back(seconds_of(work));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

struct Matmul {
  std::int64_t m, k, n, batch;
  bool lhs_transposed, rhs_transposed;
};

dnnl::memory random_matrices(const dnnl::engine& engine, std::int64_t batch, std::int64_t rows,
                             std::int64_t columns, bool transposed) {
  using Tag = dnnl::memory::format_tag;
  using Dims = dnnl::memory::dims;
  const Dims dims = batch > 1 ? Dims{batch, rows, columns} : Dims{rows, columns};
  const Tag plain = batch > 1 ? Tag::abc : Tag::ab;
  const Tag swapped = batch > 1 ? Tag::acb : Tag::ba;
  dnnl::memory memory({dims, dnnl::memory::data_type::f32, transposed ? swapped : plain}, engine);
  std::minstd_rand random;
  std::generate_n(static_cast<float*>(memory.get_data_handle()), batch * rows * columns,
                  [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return memory;
}

// For sgemm, the matmul primitive, and the primitive with weights packed beforehand.
std::vector<double> onednn_seconds(const Matmul& p, double seconds) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const dnnl::memory lhs = random_matrices(engine, p.batch, p.m, p.k, p.lhs_transposed);
  dnnl::memory rhs = random_matrices(engine, p.batch, p.k, p.n, p.rhs_transposed);
  const dnnl::memory result = random_matrices(engine, p.batch, p.m, p.n, false);

  const auto* a = static_cast<const float*>(lhs.get_data_handle());
  const auto* b = static_cast<const float*>(rhs.get_data_handle());
  auto* c = static_cast<float*>(result.get_data_handle());
  std::vector<double> times{median_seconds(seconds, [&] {
    for (std::int64_t i = 0; i < p.batch; ++i) {
      dnnl::error::wrap_c_api(
          dnnl_sgemm(p.lhs_transposed ? 'T' : 'N', p.rhs_transposed ? 'T' : 'N', p.m, p.n, p.k, 1,
                     a + i * p.m * p.k, p.lhs_transposed ? p.m : p.k, b + i * p.k * p.n,
                     p.rhs_transposed ? p.k : p.n, 0, c + i * p.m * p.n, p.n),
          "sgemm failed");
    }
  })};

  const dnnl::memory::desc stored = rhs.get_desc();
  const dnnl::memory::desc any(stored.dims(), stored.data_type(), dnnl::memory::format_tag::any);
  for (const dnnl::memory::desc& layout : {stored, any}) {
    const dnnl::matmul::primitive_desc plan({lhs.get_desc(), layout, result.get_desc()}, engine);
    dnnl::memory weights(plan.weights_desc(), engine);
    dnnl::reorder(rhs, weights).execute(stream, rhs, weights);
    const dnnl::matmul primitive(plan);
    const std::unordered_map<int, dnnl::memory> arguments{
        {DNNL_ARG_SRC, lhs}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, result}};
    const auto multiply = [&] {
      primitive.execute(stream, arguments);
      stream.wait();
    };
    times.push_back(median_seconds(seconds, multiply));
  }
  return times;
}

std::vector<double> answer(const std::vector<std::string>& words) {
  const auto size = [&](int index) {
    const int value = std::stoi(words[index]);
    if (value < 1) throw std::invalid_argument(words[index] + " is not positive");
    return value;
  };
  if (words.size() == 2 && words[0] == "fma") return {fma_flops_per_second(size(1))};
  if (words.size() == 2 && words[0] == "read") return {read_bytes_per_second(size(1))};
  if (words.size() == 8 && words[0] == "onednn") {
    const Matmul matmul{size(2), size(3), size(4), size(5), words[6] == "1", words[7] == "1"};
    return onednn_seconds(matmul, std::stod(words[1]));
  }
  throw std::invalid_argument(kUsage);
}

}  // namespace

int main(int argc, char** argv) try {
  for (const double number : answer({argv + 1, argv + argc})) std::printf("%g\n", number);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
