#include "tests/cuda/stand_in/cublaslt/library.h"

#include <cstring>

#include "tests/cuda/stand_in/cublaslt/launch.h"
#include "tests/cuda/stand_in/driver/stream.h"
#include "tests/cuda/stand_in/handles.h"

namespace abele::emulation::blas {
namespace {

static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

/// Is tied to the context that was current when it was made.
struct Session {
  static constexpr const char* kName = "cuBLASLt handle";
  static constexpr const char* kCount = "live_descriptors";
  static constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_NOT_INITIALIZED;

  std::shared_ptr<Context> context;
};

Problem checked_problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t recipe,
                        const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  require_current(*Handles<Session>::get(handle)->context, Session::kName);
  const auto layout = [&](int index) { return *Handles<Layout>::get(layouts[index]); };
  const Problem problem{*Handles<Recipe>::get(recipe), layout(0), layout(1), layout(2), layout(3)};
  check(problem);
  return problem;
}

/// Without one, the library asks its heuristic, with the default preferences.
Algorithm algorithm_for(const Problem& problem, const cublasLtMatmulAlgo_t* given,
                        std::uint64_t workspace_bytes) {
  if (given == nullptr)
    return choose_algorithms(problem, {.workspace_bytes = workspace_bytes}).front();
  Algorithm algorithm{};
  std::memcpy(&algorithm, given, sizeof algorithm);
  return algorithm;
}

}  // namespace

extern "C" {

std::size_t cublasLtGetVersion() {
  note_call(__func__);
  return CUBLAS_VERSION;
}

const char* cublasLtGetStatusName(cublasStatus_t status) {
  note_call(__func__);
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case CUBLAS_STATUS_INTERNAL_ERROR: return "CUBLAS_STATUS_INTERNAL_ERROR";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "<unknown>";
  }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const auto create = [&] {
    Handles<Session>::add(handle, std::make_shared<Session>(Session{context_for_library()}));
  };
  return blas_call(__func__, create, CUBLAS_STATUS_NOT_INITIALIZED);
}

// It is documented to synchronise the device.
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return blas_call(__func__, [&] {
    const std::shared_ptr<Session> session = Handles<Session>::get(handle);
    forbid_during_capture();
    Handles<Session>::remove(handle);
    wait_for_all(session->context);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t recipe,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  return blas_call(__func__, [&] {
    require(wanted > 0 && results != nullptr && found != nullptr, CUBLAS_STATUS_INVALID_VALUE,
            "there is no room for a result");
    *found = 0;
    const Problem problem = checked_problem(handle, recipe, {a, b, c, d});
    for (const Algorithm& algorithm :
         choose_algorithms(problem, *Handles<Preference>::get(preference))) {
      if (*found == wanted) break;
      cublasLtMatmulHeuristicResult_t& choice = results[(*found)++];
      choice = {{}, workspace_bytes(problem, algorithm.reduction), CUBLAS_STATUS_SUCCESS, 1, {}};
      std::memcpy(&choice.algo, &algorithm, sizeof algorithm);
    }
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t recipe,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_size, cudaStream_t stream_handle) {
  return blas_call(__func__, [&] {
    const Problem problem =
        checked_problem(handle, recipe, {a_layout, b_layout, c_layout, d_layout});
    const std::shared_ptr<Stream> stream = find_current_stream(stream_handle);
    enqueue(stream,
            prepare(*stream->context, problem, algorithm_for(problem, algorithm, workspace_size),
                    {alpha, beta, a, b, c, d, workspace, workspace_size}));
  });
}
}

}  // namespace abele::emulation::blas
