#include "runtime/weights/pth_container.h"

#include <cstring>

#include "runtime/core/error.h"

namespace keel {

std::string_view take_elements(std::string_view& bytes, std::uint64_t count, std::size_t size) {
  if (count > bytes.size() / size) throw InputError("the file is cut short");
  const std::string_view taken = bytes.substr(0, count * size);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::int64_t take_integer(std::string_view& bytes) {
  std::int64_t number = 0;
  std::memcpy(&number, take_elements(bytes, 1, sizeof number).data(), sizeof number);
  return number;
}

}  // namespace keel
