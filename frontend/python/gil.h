#pragma once

#include <chrono>
#include <thread>

#include <pybind11/pybind11.h>

#include "abele/error.h"
#include "abele/session_base.h"

namespace abele::python {

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { reacquire(); }

  /// Runs pending signal handlers. Says whether one has raised, as that of Ctrl-C does.
  bool signal_raised() {
    reacquire();
    const bool raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    return raised;
  }

 private:
  void reacquire() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack, which
      // would abort the process in a destructor. Wait for the exit instead, as Python 3.14 does.
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* thread_;
};

template <typename Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// Calls `run(stop)` without the GIL. What a signal handler raises stops the run and propagates.
template <typename Run>
void run_interruptibly(const Run& run) {
  try {
    WithoutGil released;
    StopCondition stop;
    stop.poll = [&released] { return released.signal_raised(); };
    run(stop);
  } catch (const Error&) {
    if (PyErr_Occurred() == nullptr) throw;
  }
  if (PyErr_Occurred() != nullptr) throw pybind11::error_already_set();
}

}  // namespace abele::python
