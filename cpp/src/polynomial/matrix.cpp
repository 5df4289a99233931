#include <algorithm>
#include <cstdlib>
#include <limits>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "juntas/design.hpp"

namespace juntas {

Matrix::Matrix(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns) {
  if (columns > 0 && rows > std::numeric_limits<std::size_t>::max() / columns)
    throw std::bad_alloc();
  const std::size_t size = std::max<std::size_t>(rows * columns, 1);
  data_.reset(static_cast<double*>(std::calloc(size, sizeof(double))));
  if (!data_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  // On small pages, a factorisation spends much of its time on faults and TLB misses.
  constexpr std::uintptr_t kHugePage = 1 << 21;
  const auto first = reinterpret_cast<std::uintptr_t>(data_.get());
  const std::uintptr_t aligned = (first + kHugePage - 1) & ~(kHugePage - 1);
  const std::uintptr_t end = first + size * sizeof(double);
  if (end > aligned + kHugePage)
    madvise(reinterpret_cast<void*>(aligned), end - aligned, MADV_HUGEPAGE);
#endif
}

Matrix::Matrix(const double* column_major, std::size_t rows, std::size_t columns)
    : Matrix(rows, columns) {
  std::copy_n(column_major, rows * columns, data_.get());
}

void Matrix::Free::operator()(double* data) const { std::free(data); }

}  // namespace juntas
