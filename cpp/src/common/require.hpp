#pragma once

#include <sstream>
#include <stdexcept>

namespace juntas::detail {

// Unless `condition` holds, throws std::invalid_argument with the concatenated `arguments` as its
// message.
template <class... Arguments>
void require_argument(bool condition, const Arguments&... arguments) {
  if (condition) return;
  std::ostringstream message;
  (message << ... << arguments);
  throw std::invalid_argument(message.str());
}

}  // namespace juntas::detail
