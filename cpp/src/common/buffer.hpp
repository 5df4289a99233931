#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "kernels/kernel.hpp"

namespace juntas::detail {

// An aligned, uninitialized scratch array that never shrinks. Growing it discards the contents.
template <class T>
class Buffer {
 public:
  T* reserve(std::size_t size) {
    if (size > size_) {
      data_.reset();
      size_ = 0;
      data_.reset(static_cast<T*>(::operator new(size * sizeof(T), std::align_val_t{kAlignment})));
      size_ = size;
    }
    return data();
  }
  T* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(T* data) const { ::operator delete(data, std::align_val_t{kAlignment}); }
  };
  std::unique_ptr<T, Free> data_;
  std::size_t size_ = 0;
};

}  // namespace juntas::detail
