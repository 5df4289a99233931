#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <juntas/runtime.hpp>

#include "gil.hpp"

namespace juntas::bindings {

// Checks for Ctrl-C at most every 100 ms, because each check must acquire the GIL.
class SignalCheck {
 public:
  void operator()() {
    if (Clock::now() - last_ < std::chrono::milliseconds(100)) return;
    GilReleased::poll();
    last_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

}  // namespace juntas::bindings

namespace pybind11::detail {

// Converts a Python thread count to an Execution whose poll checks for Ctrl-C.
template <>
struct type_caster<juntas::Execution> {
  PYBIND11_TYPE_CASTER(juntas::Execution, const_name("int"));

  bool load(handle source, bool) {
    if (!isinstance<int_>(source)) return false;
    value = {source.cast<int>(), juntas::bindings::SignalCheck()};
    return true;
  }
};

}  // namespace pybind11::detail
