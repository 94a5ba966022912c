#include "tests/cuda/stand_in/driver/context.h"

#include <cstdio>
#include <cstring>

#include <pthread.h>

#include "tests/cuda/stand_in/driver/capture.h"
#include "tests/cuda/stand_in/driver/memory.h"
#include "tests/cuda/stand_in/driver/scheduler.h"
#include "tests/cuda/stand_in/handles.h"
#include "tests/cuda/stand_in/settings.h"

namespace abele::emulation {
namespace {

constexpr Library kDriver{.internal_error = CUDA_ERROR_UNKNOWN, .driver_error = 0};

/// A primary context keeps its handle when it is reset.
constexpr std::uint64_t kFirstContextHandle = std::uint64_t{1} << 61;

struct Driver {
  bool initialised = false;
  bool forked = false;
  std::map<int, std::shared_ptr<Context>> active_contexts;
  /// The devices whose contexts each thread has pushed. No stack here is empty.
  std::map<ThreadId, std::vector<int>> stacks;
};

Driver& driver() { return immortal<Driver>(); }

CUcontext handle_of(int device) { return as_pointer<CUcontext>(kFirstContextHandle + device); }

void check_device(CUdevice device) {
  require(device >= 0 && device < settings().gpus, CUDA_ERROR_INVALID_DEVICE, "there is no GPU ",
          device);
}

void refuse_forked_children() {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { global_lock().lock(); }, [] { global_lock().unlock(); },
                     [] {
                       driver().forked = driver().initialised;
                       global_lock().unlock();
                     });
  require(!driver().forked, CUDA_ERROR_NOT_INITIALIZED, "the driver does not survive a fork");
}

std::vector<int>& thread_stack() {
  const auto found = driver().stacks.find(this_thread());
  require(found != driver().stacks.end(), CUDA_ERROR_INVALID_CONTEXT,
          "this thread has no current context");
  return found->second;
}

void reset(const std::shared_ptr<Context>& context) {
  driver().active_contexts.erase(context->device);
  // Its work is dropped, but other contexts may be waiting for it.
  wait_for_all(context);
  free_all(*context);
  context->legacy_stream.reset();
  context->per_thread_streams.clear();
}

}  // namespace

void Context::check_usable() const {
  require(is_alive(), CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
  if (fault != CUDA_SUCCESS) decline(fault, "earlier work in the context faulted");
}

CUresult driver_call(const char* function, const std::function<void()>& body) {
  return static_cast<CUresult>(serve(kDriver, function, [&] {
    require(driver().initialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    refuse_forked_children();
    body();
  }));
}

std::shared_ptr<Context> current_context() {
  const auto found = driver().active_contexts.find(thread_stack().back());
  require(found != driver().active_contexts.end(), CUDA_ERROR_CONTEXT_IS_DESTROYED,
          "the current context has been released");
  found->second->check_usable();
  return found->second;
}

void require_current(const Context& owner, const char* what) {
  require(current_context().get() == &owner, CUDA_ERROR_INVALID_HANDLE, "the ", what,
          " belongs to another context than the current one");
}

std::shared_ptr<Context> context_for_library() {
  std::shared_ptr<Context> context = current_context();
  forbid_during_capture();
  if (settings().driver / 1000 < CUDA_VERSION / 1000) {
    decline(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver is too old for the library");
  }
  return context;
}

extern "C" {

CUresult cuInit(unsigned flags) {
  return static_cast<CUresult>(serve(kDriver, __func__, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    refuse_forked_children();
    // While no context is in use, one process can go on to play another machine.
    if (driver().active_contexts.empty()) read_settings();
    driver().initialised = settings().gpus > 0;
    if (!driver().initialised) decline(CUDA_ERROR_NO_DEVICE, "there is no GPU");
  }));
}

CUresult cuDriverGetVersion(int* version) {
  return static_cast<CUresult>(serve(kDriver, __func__, [&] {
    if (!driver().initialised) read_settings();
    result(version) = settings().driver;
  }));
}

CUresult cuDeviceGetCount(int* count) {
  return driver_call(__func__, [&] { result(count) = settings().gpus; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call(__func__, [&] {
    check_device(ordinal);
    result(device) = ordinal;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return driver_call(__func__, [&] {
    check_device(device);
    const bool major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    require(major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " is not modelled");
    result(value) = major ? settings().sm / 10 : settings().sm % 10;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return driver_call(__func__, [&] {
    check_device(device);
    require(length > 0, CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    std::snprintf(&result(name), length, "Stand-in sm_%d", settings().sm);
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return driver_call(__func__, [&] {
    check_device(device);
    // Only the last bytes differ, and zeros come before them, to defeat partial comparisons.
    const int number = settings().first_gpu + device;
    result(uuid) = {"stand-in"};
    std::memcpy(std::end(uuid->bytes) - sizeof number, &number, sizeof number);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return driver_call(__func__, [&] {
    check_device(device);
    result(handle) = handle_of(device);
    std::shared_ptr<Context>& context = driver().active_contexts[device];
    if (!context) context = std::make_shared<Context>();
    context->device = device;
    ++context->retentions;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return driver_call(__func__, [&] {
    check_device(device);
    require(driver().active_contexts.contains(device), CUDA_ERROR_INVALID_CONTEXT,
            "the context is not retained");
    const std::shared_ptr<Context> context = driver().active_contexts[device];
    if (--context->retentions == 0) reset(context);
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return driver_call(__func__, [&] {
    const auto device = static_cast<int>(as_number(handle) - kFirstContextHandle);
    require(handle == handle_of(device) && driver().active_contexts.contains(device),
            CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    driver().stacks[this_thread()].push_back(device);
  });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return driver_call(__func__, [&] {
    std::vector<int>& stack = thread_stack();
    if (handle != nullptr) *handle = handle_of(stack.back());
    stack.pop_back();
    if (stack.empty()) driver().stacks.erase(this_thread());
  });
}
}

}  // namespace abele::emulation
