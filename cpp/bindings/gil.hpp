// Releases and reacquires the GIL safely during interpreter shutdown. The bindings use these
// classes instead of pybind11's guards.
//
// Before 3.14, Python calls pthread_exit on a daemon thread that requests the GIL during shutdown,
// which unwinds the thread's stack. Inside a destructor that aborts the process, and elsewhere it
// frees Python objects without the GIL. Such a thread therefore sleeps until the process exits, as
// it does from 3.14 on.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace juntas::bindings {

// Calls a Python C API function that may wait for the GIL. It must not be inlined, because inside a
// noexcept function the compiler may omit the guard's destructor.
template <class Call>
PYBIND11_NOINLINE void call_or_sleep_forever(Call call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  call();
  guard.returned = true;
}

class GilReleased {
 public:
  GilReleased() { release(); }
  ~GilReleased() { reacquire(); }
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;

  // Acquires the GIL to check for Ctrl-C and to call `callback`, if given. The calling thread must
  // have released the GIL through this class.
  static void poll(pybind11::handle callback = {}) {
    struct Held {
      Held() { reacquire(); }
      ~Held() { release(); }
    } storage;
    bool failed = false;
    call_or_sleep_forever([&] {
      failed = PyErr_CheckSignals() != 0;
      if (failed || !callback || callback.is_none()) return;
      PyObject* result = PyObject_CallNoArgs(callback.ptr());
      failed = result == nullptr;
      Py_XDECREF(result);
    });
    if (failed) throw pybind11::error_already_set();
  }

 private:
  static void release() { state_ = PyEval_SaveThread(); }
  static void reacquire() {
    call_or_sleep_forever([] { PyEval_RestoreThread(state_); });
  }

  // Cached, because Python cannot be queried for the thread state after shutdown.
  static inline thread_local PyThreadState* state_ = nullptr;
};

}  // namespace juntas::bindings
